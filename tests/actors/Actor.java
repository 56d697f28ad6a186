import grace.Grace;
import grace.Hook;
import grace.ShuttingDownException;
import grace.Work;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The Java actor: see README.md. */
public final class Actor {
    private static final Map<String, Hook> HOOKS = new ConcurrentHashMap<>();
    private static Path mainThread;
    private static volatile int status;

    public static void main(String[] scripts) throws Exception {
        mainThread = nativeThread();
        for (String script : scripts) {
            run(script);
        }
    }

    /** Once main has returned, the JVM's exit runs on the same native thread under another name. */
    private static Path nativeThread() throws IOException {
        return Files.readSymbolicLink(Path.of("/proc/thread-self"));
    }

    private static void say(String line) {
        System.out.println(line);
        System.out.flush();
    }

    private static String rest(Iterator<String> words) {
        StringBuilder rest = new StringBuilder();
        words.forEachRemaining(word -> rest.append(word).append(' '));
        return rest.toString();
    }

    private static Duration millis(String number) {
        return Duration.ofMillis(Long.parseLong(number));
    }

    private static void run(String script) throws Exception {
        Iterator<String> words = Arrays.asList(script.split(" ")).iterator();
        while (words.hasNext()) {
            String command = words.next();
            switch (command) {
                case "", "," -> {}
                case "say" -> say(words.next());
                case "buffer" -> buffer(words.next());
                case "read" -> read();
                case "nap" -> Thread.sleep(Long.parseLong(words.next()));
                case "hang" -> Thread.sleep(Long.MAX_VALUE);
                case "thread" -> thread(rest(words));
                case "exit" -> exit(words.next());
                case "fail" -> throw new IllegalStateException("boom");
                case "hook" -> hook(words.next(), words.next(), words.next(), rest(words));
                case "unregister" -> unregister(words.next());
                case "wait" -> say("waited " + (status = Grace.await()));
                case "init" -> Grace.init();
                case "watch" -> Grace.watch();
                case "ready" -> Grace.ready();
                case "shutdown" -> Grace.shutdown(Integer.parseInt(words.next()));
                case "deadline" -> Grace.setDeadline(millis(words.next()));
                case "delay" -> Grace.setDelay(millis(words.next()));
                case "loop" -> loop();
                case "work", "continue" -> work(command, rest(words));
                case "where" -> say(nativeThread().equals(mainThread) ? "on main" : "on worker");
                case "phase" -> say("phase " + Grace.phase());
                case "remaining" -> say("remaining " + Grace.remaining().map(Duration::toMillis).orElse(-1L));
                default -> throw new IllegalArgumentException("no such command: " + command);
            }
        }
    }

    private static void buffer(String word) {
        System.setOut(new PrintStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out))));
        System.out.println(word);
    }

    private static void read() throws IOException {
        for (int next = 0; next != '\n' && next != -1; ) {
            next = System.in.read();
        }
    }

    private static void thread(String body) {
        Thread thread = new Thread(() -> {
            try {
                run(body);
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private static void exit(String code) {
        System.exit(code.equals("status") ? status : Integer.parseInt(code));
    }

    private static void hook(String name, String phase, String option, String body) {
        Hook.Builder hook = Grace.hook(name).phase(Integer.parseInt(phase));
        if (option.equals("concurrent")) {
            hook.concurrent();
        } else if (!option.equals("-")) {
            hook.timeout(millis(option));
        }
        try {
            HOOKS.put(name, hook.register(() -> {
                say(name);
                run(body);
            }));
        } catch (IllegalArgumentException | IllegalStateException refused) {
            say("refused " + name);
        }
    }

    private static void unregister(String name) {
        try {
            HOOKS.get(name).unregister();
            say("unregistered " + name);
        } catch (IllegalStateException busy) {
            say("busy " + name);
        }
    }

    private static void loop() {
        while (Grace.keepRunning()) {
            Grace.sleep(Duration.ofSeconds(100));
        }
    }

    private static void work(String kind, String body) throws Exception {
        Work work;
        try {
            work = kind.equals("work") ? Grace.work() : Grace.continueWork();
        } catch (ShuttingDownException refused) {
            say("refused work");
            return;
        }
        try (work) {
            run(body);
        }
    }
}
