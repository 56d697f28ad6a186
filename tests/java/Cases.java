import grace.Grace;
import grace.Phase;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BooleanSupplier;

/** The base of a test program: it runs the static method that its first argument names. */
abstract class Cases {
    static String[] arguments;

    interface Code {
        void run() throws Exception;
    }

    static void run(Class<?> cases, String[] line) throws Throwable {
        arguments = Arrays.copyOfRange(line, 1, line.length);
        try {
            cases.getDeclaredMethod(line[0]).invoke(null);
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }

    static void say(Object line) {
        System.out.println(line);
    }

    static void hook(String name, int phase) {
        Grace.registerHook(name, phase, () -> say(name));
    }

    static void upAndWait() {
        Grace.watch();
        say("up");
        System.exit(Grace.await());
    }

    static void upAndHang() {
        say("up");
        hang();
    }

    /** Not even an interrupt ends it. */
    static void hang() {
        while (true) {
            nap(1_000_000);
        }
    }

    /** False if it was interrupted. */
    static boolean nap(long millis) {
        try {
            Thread.sleep(millis);
            return true;
        } catch (InterruptedException interrupted) {
            return false;
        }
    }

    static void readLine() {
        try {
            System.in.read();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static void until(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            nap(1);
        }
    }

    static void untilPhase(int phase) {
        until(() -> Grace.phase() >= phase);
    }

    static CountDownLatch openedAtStop() {
        CountDownLatch latch = new CountDownLatch(1);
        Grace.registerHook("latch", Phase.STOP, latch::countDown);
        return latch;
    }

    static Runnable unchecked(Code code) {
        return () -> {
            try {
                code.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        };
    }

    static Thread start(String name, Code code) {
        Thread thread = new Thread(unchecked(code), name);
        thread.start();
        return thread;
    }

    static ExecutorService pool(String kind) throws ReflectiveOperationException {
        return switch (kind) {
            case "fixed" -> Executors.newFixedThreadPool(1);
            case "single" -> Executors.newSingleThreadExecutor();
            case "scheduled" -> Executors.newSingleThreadScheduledExecutor();
            case "forkJoin" -> Executors.newWorkStealingPool(1);
            case "cached" -> Executors.newCachedThreadPool();
            case "virtual" ->
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            default -> throw new IllegalArgumentException(kind);
        };
    }

    static void same(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) {
            throw new AssertionError("expected " + expected + ", not " + actual);
        }
    }

    static void mentions(String text, String part) {
        if (text == null || !text.contains(part)) {
            throw new AssertionError("no \"" + part + "\" in " + text);
        }
    }

    static void refused(Class<? extends Exception> kind, String part, Code code) {
        try {
            code.run();
        } catch (Exception failure) {
            if (!kind.isInstance(failure)) {
                throw new AssertionError("expected " + kind, failure);
            }
            mentions(failure.toString(), part);
            return;
        }
        throw new AssertionError("expected " + kind);
    }
}
