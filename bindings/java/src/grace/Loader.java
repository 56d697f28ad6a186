package grace;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Locale;
import java.util.Set;

/** Loads the JNI library: the one that {@code -Dgrace.library} names, or the one in the jar. */
// Loading native code is restricted from JDK 24 on, and javac 17 does not know that warning.
@SuppressWarnings("restricted")
final class Loader {
    private static final String PROPERTY = "grace.library";

    private Loader() {}

    static void load() {
        String chosen = System.getProperty(PROPERTY, "").strip();
        if (!chosen.isEmpty()) {
            System.load(new File(chosen).getAbsolutePath());
            return;
        }
        String platform = (System.getProperty("os.name") + "-" + System.getProperty("os.arch"))
                .toLowerCase(Locale.ROOT);
        // Any of them may be missing, read-only or mounted noexec.
        String[] folders = {
            System.getProperty("java.io.tmpdir"), System.getenv("XDG_RUNTIME_DIR"), "/dev/shm",
            "/var/tmp", System.getProperty("user.home"), System.getProperty("user.dir"),
        };
        StringBuilder failures = new StringBuilder();
        for (String folder : folders) {
            try (InputStream library = Loader.class.getResourceAsStream(platform + "/libgrace_java.so")) {
                if (library == null) {
                    throw new UnsupportedOperationException("this grace.jar is not built for " + platform);
                } else if (folder != null) {
                    loadFrom(Path.of(folder), library);
                    return;
                }
            } catch (IOException | InvalidPathException | UnsatisfiedLinkError failure) {
                failures.append("\n  ").append(failure);
            }
        }
        throw new UnsatisfiedLinkError("grace cannot load its native library from any folder; unpack"
                + " libgrace_java.so from the jar and name it with -D" + PROPERTY + "=PATH" + failures);
    }

    /** Each class loader needs a file of its own. Its copy then finds the process's one runtime. */
    private static void loadFrom(Path folder, InputStream library) throws IOException {
        // Files.createTempFile would first start SecureRandom, which takes longer than all the rest.
        String name = "libgrace_java-" + System.nanoTime() + "-" + new Object().hashCode() + ".so";
        Path file = folder.resolve(name).toAbsolutePath();
        SeekableByteChannel channel = Files.newByteChannel(file,
                Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE),
                PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        try {
            try (channel) {
                library.transferTo(Channels.newOutputStream(channel));
            }
            System.load(file.toString());
        } finally {
            Files.deleteIfExists(file);
        }
    }
}
