package grace;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Java's ways out. Java cannot be called from C's {@code exit}, so the sequence has to run earlier.
 *
 * <p>This takes the slot from which the JVM starts its application hooks. grace's hooks then run on
 * the exiting thread, and before those, which close the logs.
 */
final class Exit implements Runnable {
    /** How often a wait for a thread checks whether that has begun to exit. */
    static final long LOOK_MS = 10;

    private static final int APPLICATION_SLOT = 1;
    private static final Set<Thread> EXITING = ConcurrentHashMap.newKeySet();
    /** For an exit that had read the slot a moment before, and for a JVM that has none. */
    private static final Thread FALLBACK = new Thread(null, new Exit(null, null), "grace-exit", 0, false);
    /** The sequence is over, so the exit's details can change nothing. */
    private static volatile boolean isDecided;
    private static volatile boolean haveJvmHooksRun;
    private static volatile boolean isWarm = Runtime.version().feature() < 21;

    private final Class<?> lock;
    private final Runnable jvmHooks;

    private Exit(Class<?> lock, Runnable jvmHooks) {
        this.lock = lock;
        this.jvmHooks = jvmHooks;
    }

    /** False if the JVM is running its shutdown hooks already. */
    static boolean intercept() {
        takeSlot();
        try {
            Runtime.getRuntime().addShutdownHook(FALLBACK);
            return true;
        } catch (IllegalStateException tooLate) {
            return false;
        }
    }

    private static void takeSlot() {
        try {
            Class.forName("java.lang.ApplicationShutdownHooks");
            Class<?> lock = Class.forName("java.lang.Shutdown");
            Runnable[] slots = Internals.shutdownSlots();
            // A copy of grace in another class loader may be doing the same.
            synchronized (slots) {
                slots[APPLICATION_SLOT] = new Exit(lock, slots[APPLICATION_SLOT]);
            }
        } catch (ClassNotFoundException | LinkageError otherJvm) {
            // The fallback is then the only way.
        }
    }

    /** Whether the thread is ending the program, and so will never finish what it was doing. */
    static boolean isExiting(Thread thread) {
        return EXITING.contains(thread);
    }

    /**
     * Start-up is over. From JDK 21 on {@code System.exit} asks a logger first, which loads some 300
     * classes: better now than during the stop. Any earlier could preempt the program's logging set-up.
     */
    static void warmUp() {
        if (isWarm || Native.phase() != 0) {
            return;
        }
        isWarm = true;
        try {
            new Daemon("grace-warm-up") {
                @Override
                void work() {
                    System.getLogger("java.lang.Runtime").isLoggable(System.Logger.Level.DEBUG);
                }
            }.start();
        } catch (OutOfMemoryError noRoom) {
            // The exit is only slower.
        }
    }

    static boolean hasBegun() {
        return !EXITING.isEmpty();
    }

    static void noteDecided() {
        isDecided |= !Reserve.isRehearsal && !Step.isRunningHere();
    }

    @Override
    public void run() {
        try {
            Reserve.release();
            // Another thread may be halfway through grace's first use, and about to register a hook.
            Binding.start();
            if (isDecided) {
                Native.retire(Binding.ID, false);
            } else {
                leave();
            }
        } finally {
            Reserve.dismiss();
            if (jvmHooks != null) {
                runJvmHooks();
            }
        }
    }

    private void runJvmHooks() {
        // After a first exit this throws, as the hooks would, and the JVM ignores it.
        Runtime.getRuntime().removeShutdownHook(FALLBACK);
        jvmHooks.run();
        haveJvmHooksRun = true;
    }

    private void leave() {
        Thread thread = Thread.currentThread();
        // Reading the stack takes milliseconds, which the commonest end can do without.
        boolean isLastThread = MainThread.IS_LAUNCHED && thread.getName().equals("DestroyJavaVM");
        int status = isLastThread && !isExiting(thread) ? Internals.NO_EXIT : Internals.exitStatus();
        if (status == Internals.NO_EXIT && !MainThread.IS_LAUNCHED) {
            // The host destroys its JVM, and lives on.
            Native.retire(Binding.ID, true);
            return;
        }
        MainThread.introduce();
        boolean isNormal = status == Internals.NO_EXIT || MainThread.isCurrent();
        int expected = Math.max(status, 0);
        int flags = Native.EXITING | (status >= 0 ? Native.EXACT : 0) | (isNormal ? Native.NORMAL_END : 0);
        if (!letGo(flags, expected)) {
            flags &= ~Native.NORMAL_END;
        }
        // Inside the lock, any other System.exit would block unseen, and with it a hook.
        int decided = lock == null ? Native.await(flags, expected) : Native.awaitOutside(lock, flags, expected);
        isDecided = true;
        Native.retire(Binding.ID, false);
        if (haveJvmHooksRun && status != Internals.NO_EXIT) {
            // Another thread has been all the way through meanwhile, and the JVM would throw.
            Runtime.getRuntime().halt(decided);
        }
    }

    /**
     * Ends every wait for this thread. False if the stop could still wait for ever, for work that this
     * exit may have orphaned.
     */
    private static boolean letGo(int flags, int status) {
        if (Native.phase() != 0) {
            // Those waits may be all that holds the stop, which must not end without this status.
            Native.await(flags | Native.POLL | Native.NO_HOOKS, status);
            if (MainThread.isExcusedByThisExit()) {
                Native.mainThread(Native.MAIN_IS_GONE);
            }
        }
        try {
            EXITING.add(Thread.currentThread());
            return Ledger.settle();
        } catch (OutOfMemoryError full) {
            return false;
        }
    }

    /** The main thread has died of an exception. */
    static void fail() {
        Binding.start();
        MainThread.introduce();
        int flags = Native.EXITING | Native.EXACT;
        letGo(flags, 1);
        end(Native.await(flags, 1));
    }

    /** Gives the JVM's own hooks their turn, and ends the process. */
    static void end(int status) {
        isDecided = true;
        try {
            // System.exit does the same, but from JDK 21 on it starts the logging system first.
            Native.runJvmHooks();
        } catch (LinkageError otherJvm) {
            System.exit(status);
        }
        System.out.flush();
        Runtime.getRuntime().halt(status);
    }
}
