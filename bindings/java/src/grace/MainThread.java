package grace;

import java.util.Arrays;

/** Tells the core about Java's main thread, which the launcher does not run as the process's first. */
final class MainThread implements Thread.UncaughtExceptionHandler {
    /** False in a JVM that a C or Python program has started: the main thread is then the host's. */
    static final boolean IS_LAUNCHED = "SUN_STANDARD".equals(System.getProperty("sun.java.launcher"));
    /** Null if it had ended before grace was first used. */
    private static final Thread MAIN = find();

    private static boolean isIntroduced;
    private static volatile boolean watches;
    private static volatile boolean isAwaited;

    private final Thread.UncaughtExceptionHandler previous;

    private MainThread(Thread.UncaughtExceptionHandler previous) {
        this.previous = previous;
    }

    static boolean isCurrent() {
        return Thread.currentThread() == MAIN;
    }

    /** Whether the main thread can go no further until the calling thread has. */
    static boolean dependsOnCurrent() {
        return isCurrent() || MAIN != null && IS_LAUNCHED && Joiners.includes(MAIN);
    }

    static void follow() {
        if (!IS_LAUNCHED) {
            return;
        }
        Thread.UncaughtExceptionHandler previous = MAIN == null ? null : MAIN.getUncaughtExceptionHandler();
        if (previous == null) {
            Native.mainThread(Native.MAIN_IS_GONE);
        } else {
            MAIN.setUncaughtExceptionHandler(new MainThread(previous));
        }
        introduce();
    }

    /** Comes before every call whose meaning depends on the calling thread. */
    static void introduce() {
        if (isCurrent() && !isIntroduced && IS_LAUNCHED) {
            isIntroduced = true;
            Native.mainThread(Native.MAIN_IS_THIS);
        }
    }

    /** Comes before every call that makes the main thread watch. */
    static void noteWatching() {
        if (isCurrent() && !watches) {
            watches = true;
            introduce();
            // Ahead of the slow parts, during which a signal may come.
            Native.watch();
            awaitEnd();
        }
    }

    /**
     * The core expects the main thread after a program's signal handler, unless that handler exits. In
     * Java it has a thread of its own, so the core has to be told.
     */
    static boolean isExcusedByThisExit() {
        return IS_LAUNCHED && !watches && Signals.isHandlerThread();
    }

    /** Its native thread lives on in the launcher, so the core cannot see the end by itself. */
    static synchronized void awaitEnd() {
        if (isAwaited || !IS_LAUNCHED || MAIN == null) {
            return;
        }
        isAwaited = true;
        new Daemon("grace-main") {
            @Override
            void work() throws InterruptedException {
                MAIN.join();
                // Otherwise the JVM's exit is next, on that very native thread.
                if (hasSurvivors()) {
                    Native.mainThread(Native.MAIN_IS_GONE);
                }
            }
        }.start();
    }

    private static boolean hasSurvivors() {
        try {
            for (Thread thread : all()) {
                if (!thread.isDaemon() && !thread.getName().equals("DestroyJavaVM")) {
                    return true;
                }
            }
            return false;
        } catch (OutOfMemoryError full) {
            return true;
        }
    }

    static String describe() {
        return MAIN == null ? null : Stacks.of(MAIN);
    }

    @Override
    public void uncaughtException(Thread thread, Throwable failure) {
        Reserve.release();
        try {
            previous.uncaughtException(thread, failure);
        } finally {
            Exit.fail();
        }
    }

    /** It is the oldest thread, whatever it has been renamed to. The next oldest are the JVM's. */
    @SuppressWarnings("deprecation") // threadId() is not in Java 17.
    private static Thread find() {
        Thread oldest = Thread.currentThread();
        for (Thread thread : all()) {
            oldest = thread.getId() < oldest.getId() ? thread : oldest;
        }
        ThreadGroup group = oldest.getThreadGroup();
        return group == null || group.getParent() == null ? null : oldest;
    }

    /** The live platform threads. */
    static Thread[] all() {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        Thread[] threads = new Thread[2 * root.activeCount() + 16];
        return Arrays.copyOf(threads, root.enumerate(threads));
    }
}
