import grace.Grace;
import grace.Phase;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** The Java part: records wait for a slow pool, and then in memory. */
public final class Outbox {
    private static final Queue<String> DONE = new ConcurrentLinkedQueue<>();
    private static final ExecutorService POOL = Executors.newSingleThreadExecutor();

    private Outbox() {}

    private static void tell(String what) {
        System.out.println("  " + Grace.phase() + "  Java    " + what);
    }

    static void open(String path) {
        Grace.manage(POOL);
        Grace.registerHook("java: backlog", Phase.DRAIN, () -> tell("empty the pool's queue"));
        Grace.registerHook("java: outbox", Phase.FLUSH, () -> {
            tell("write the outbox");
            Files.write(Path.of(path), DONE);
        });
        Grace.registerHook("java: logs", Phase.LOGS, () -> tell("say goodbye"));
    }

    static void add(String record) {
        POOL.execute(() -> {
            LockSupport.parkNanos(2_000_000);
            DONE.add(record);
        });
    }
}
