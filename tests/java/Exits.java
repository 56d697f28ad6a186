import grace.Grace;
import grace.Phase;
import grace.ShuttingDownException;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Consumer;
import java.util.logging.FileHandler;
import java.util.logging.Logger;

/** The ways out of a JVM, and its faults. See test_exits.py. */
public final class Exits extends Cases {
    private static Object[] ballast;

    public static void main(String[] line) throws Throwable {
        run(Exits.class, line);
    }

    /** Ends the program in the way that the first argument names. */
    private static void end() {
        switch (arguments[0]) {
            case "wait" -> upAndWait();
            case "hang" -> upAndHang();
            default -> say("up");
        }
        switch (arguments[0]) {
            case "exit" -> System.exit(0);
            case "throw" -> throw new IllegalStateException("boom");
            case "halt" -> Runtime.getRuntime().halt(5);
            default -> {}
        }
    }

    private static void jvmHook() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> say("jvm")));
    }

    static void plain() {
        hook("flush", Phase.FLUSH);
        end();
    }

    static void jvmHooksComeLast() throws IOException {
        jvmHook();
        Logger log = Logger.getLogger("");
        log.removeHandler(log.getHandlers()[0]);
        log.addHandler(new FileHandler("log"));
        File temporary = new File("temporary");
        temporary.createNewFile();
        temporary.deleteOnExit();
        Grace.registerHook("logs", Phase.LOGS, () -> {
            nap(100);
            log.info("last words");
            say("logs");
        });
        end();
    }

    static void stuckHook() {
        Grace.setDeadline(Duration.ofSeconds(3));
        jvmHook();
        hook("close", Phase.CLOSE);
        Grace.registerHook("stuck", Cases::hang);
        end();
    }

    static void stuckJvmHook() {
        Grace.setDeadline(Duration.ofSeconds(2));
        Runtime.getRuntime().addShutdownHook(new Thread(Cases::hang));
        plain();
    }

    static void failingExitHasAClock() {
        Grace.registerHook("clock", () -> say("clock " + Grace.remaining().isPresent()));
        say("up");
        System.exit(Integer.parseInt(arguments[0]));
    }

    static void exitInAHook() {
        jvmHook();
        hook("close", Phase.CLOSE);
        var quitter = Grace.hook("quitter");
        (arguments[1].equals("concurrent") ? quitter.concurrent() : quitter).register(() -> System.exit(3));
        end();
    }

    static void exitInAJoinedWorker() {
        Grace.setDeadline(Duration.ofSeconds(2));
        hook("close", Phase.CLOSE);
        Grace.registerHook("joiner", () -> start("worker", () -> System.exit(3)).join());
        end();
    }

    static void twoExits() throws Exception {
        jvmHook();
        hook("close", Phase.CLOSE);
        Grace.registerHook("flush", () -> {
            until(() -> Grace.remaining().isPresent());
            say("flush");
        });
        CyclicBarrier together = new CyclicBarrier(2);
        start("other", () -> {
            together.await();
            System.exit(3);
        });
        say("up");
        together.await();
        System.exit(0);
    }

    /** The JVM's own end and a daemon's exit, which both get past the JVM's lock. */
    static void exitDuringTheLastThreadsEnd() {
        jvmHook();
        Thread daemon = new Thread(() -> System.exit(3));
        daemon.setDaemon(true);
        Grace.registerHook("flush", () -> {
            daemon.start();
            until(() -> Grace.remaining().isPresent());
        });
        say("up");
    }

    static void mainDiesBesideAThread() {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> say("handled " + failure.getMessage()));
        start("survivor", Cases::hang);
        plain();
    }

    static void anotherThreadDies() throws InterruptedException {
        hook("flush", Phase.FLUSH);
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {});
        start("victim", () -> {
            throw new IOException();
        }).join();
        same(Grace.keepRunning(), true);
        upAndWait();
    }

    static void watchingMainEndsBesideAThread() {
        Grace.setDeadline(Duration.ofMinutes(10));
        hook("flush", Phase.FLUSH);
        Grace.watch();
        start("survivor", Cases::upAndHang);
    }

    static void firstUsedAfterMainHasEnded() {
        Thread main = Thread.currentThread();
        start("late", () -> {
            main.join();
            plain();
        });
    }

    static void firstUsedInAJvmHook() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            refused(ShuttingDownException.class, "is over", () -> hook("late", Phase.FLUSH));
            say("refused");
        }));
        end();
    }

    private static void fillHeap() {
        for (int size = 1 << 16; size > 0; ) {
            try {
                Object[] more = new Object[size];
                more[0] = ballast;
                ballast = more;
            } catch (OutOfMemoryError full) {
                size /= 16;
            }
        }
    }

    static void fullHeap() throws IOException {
        jvmHook();
        Grace.registerHook("flush", () -> say("flush " + new byte[100_000].length));
        byte[] up = "up\n".getBytes();
        boolean waits = arguments[0].equals("wait"), dies = arguments[0].equals("throw");
        if (waits) {
            Grace.watch();
        }
        System.out.write(up, 0, 0);
        System.out.flush();
        nap(1);
        fillHeap();
        System.out.write(up, 0, up.length);
        if (dies) {
            ballast[0] = new byte[1 << 20];
        } else if (waits) {
            System.exit(Grace.await());
        }
        hang();
    }

    private static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static void hooksThrowAnything() {
        hook("close", Phase.CLOSE);
        Grace.registerHook("memory", () -> say(new long[Integer.MAX_VALUE - 8].length));
        Grace.registerHook("stack", () -> descend(0));
        Grace.registerHook("cause", () -> {
            throw new IOException("outer", new IllegalStateException("inner"));
        });
        Grace.registerHook("unprintable", () -> {
            throw new IOException() {
                private static final long serialVersionUID = 1;

                @Override
                public String getMessage() {
                    throw new IllegalStateException();
                }
            };
        });
        upAndWait();
    }

    static void hooksStartClean() {
        ClassLoader own = new URLClassLoader(new URL[0]);
        Thread.currentThread().setContextClassLoader(own);
        Grace.registerHook("check", () -> say(nap(1) && Thread.currentThread().getContextClassLoader() == own));
        Grace.registerHook("untidy", () -> {
            Thread.currentThread().interrupt();
            Thread.currentThread().setContextClassLoader(null);
        });
        end();
    }

    /** By reflection, because javac warns about the class. */
    private static void onSigterm(Runnable code) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal"), handler = Class.forName("sun.misc.SignalHandler");
        Object proxy = Proxy.newProxyInstance(null, new Class<?>[] {handler}, (self, method, values) -> {
            code.run();
            return null;
        });
        signal.getMethod("handle", signal, handler)
                .invoke(null, signal.getConstructor(String.class).newInstance("TERM"), proxy);
    }

    static void programsHandlerEndsMain() throws Exception {
        CountDownLatch handled = new CountDownLatch(1);
        onSigterm(handled::countDown);
        hook("announce", Phase.ANNOUNCE);
        hook("drain", Phase.DRAIN);
        say("up");
        handled.await();
        nap(100);
        say("main is done");
    }

    static void programsHandlerExits() throws Exception {
        Grace.setDeadline(Duration.ofMinutes(10));
        if (arguments[0].equals("after")) {
            Grace.init();
        }
        onSigterm(() -> System.exit(3));
        hook("flush", Phase.FLUSH);
        upAndHang();
    }

    /** What each class loader runs. */
    public static final class Tenant implements Consumer<String> {
        @Override
        public void accept(String name) {
            Grace.registerHook(name, Phase.FLUSH, () -> System.out.println(name + " flush"));
            Grace.registerHook(name, Phase.CLOSE, () -> System.out.println(name + " close"));
        }
    }

    @SuppressWarnings("unchecked")
    static void twoClassLoaders() throws Exception {
        jvmHook();
        URL[] path = {
            Grace.class.getProtectionDomain().getCodeSource().getLocation(),
            Exits.class.getProtectionDomain().getCodeSource().getLocation(),
        };
        for (String name : new String[] {"one", "two"}) {
            ClassLoader loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
            ((Consumer<String>) loader.loadClass("Exits$Tenant").getConstructor().newInstance()).accept(name);
        }
        System.gc();
        end();
    }
}
