package grace;

import java.lang.reflect.AccessibleObject;
import java.nio.ByteBuffer;

/** The core's table of functions, and the constants of its {@code abi} module. */
final class Native {
    static final int E_INVALID = -1, E_PHASE = -2, E_UNKNOWN_HOOK = -3, E_STOPPED = -5;
    static final int E_LIMIT = -7, E_ADDRESS = -8, E_SYSTEM = -9, E_AGAIN = -10;

    static final int CONCURRENT = 1, CANCEL_EARLY = 2, CANCEL_LATE = 4, QUIET = 16;
    static final int ON_WORKER = 32, AT_MOMENT = 64;
    static final int STOP_BEGINS = -1, IN_FLIGHT = -2, AUDIT = -3;

    static final int RUN = 1, CANCEL = 2, DESCRIBE_HOOK = 3, DESCRIBE_WORK = 4, DESCRIBE_MAIN = 5;
    static final int END = 7;
    static final int OK = 0, FAILED = 1, TIMED_OUT = 2;

    static final int EXITING = 1, NORMAL_END = 2, INTERRUPTIBLE = 4, POLL = 8, NO_HOOKS = 16;
    static final int EXACT = 32;
    static final int MAIN_IS_THIS = 1, MAIN_IS_GONE = 2, PROGRAM_ROLE = 1;
    static final int ON_MAIN = 1, ON_MANAGED_THREAD = 2, POOL_IS_BUSY = 4;
    static final int STIRRED = 2, STOPPED = 4, SEALED = 8, UNWATCHED = 16, DORMANT = 32;

    static {
        Loader.load();
    }

    private Native() {}

    /** Returns the code, unless it is an error. */
    static long check(long code) {
        if (code >= 0) {
            return code;
        }
        String message = strerror((int) code);
        throw switch ((int) code) {
            case E_INVALID, E_PHASE, E_LIMIT, E_ADDRESS -> new IllegalArgumentException(message);
            case E_STOPPED -> new ShuttingDownException(message);
            default -> new IllegalStateException(message);
        };
    }

    /** The core's only way into Java. */
    private static void enter(int event, long token) {
        Binding.enter(event, token);
    }

    static native String strerror(int code);
    static native int attach();
    static native void retire(int binding, boolean runHooks);
    static native int init();
    static native int setDeadline(long ms);
    static native int setDelay(long ms);
    static native void shutdown(int status);
    static native int ready();
    static native long register(int binding, long token, String name, int phase, int flags, long ms);
    static native int unregister(long id, int flags);
    static native long next(int outcome);
    static native void explain(String error, String stack);
    static native int await(int flags, int status);
    static native void mainThread(int news);
    static native void assignRole(int signal, int role);
    static native ByteBuffer state();
    static native int watch();
    static native boolean keepRunning();
    static native int phase();
    static native long remainingMs();
    static native boolean workBegin();
    static native boolean workContinue();
    static native boolean workRefused();
    static native void workEnd();
    static native long consumerOpen();
    static native long consumerIdle(long id, int flags);
    static native void consumerClose(long id);
    static native int listen(String address);
    static native int accept(int listener, int flags);
    static native void ownListener(int listener);
    static native boolean stopListening(int listener);
    static native int readable(int fd);
    static native long idleMs();
    static native int scopeOpen();
    static native int scopeStop();
    static native String[] scopeReport();
    static native void scopeClose();

    /** As {@link #await}, with a monitor that the caller holds left free meanwhile. */
    static native int awaitOutside(Object monitor, int flags, int status);

    /** Whether a read or an accept would not block. */
    static native boolean hasInput(int fd);

    /** 4, 6, or 0 for a Unix socket. */
    static native int ipVersion(int socket);

    /** Blocks until {@link #dismissStandby}, which a worker that finds the heap full also calls. */
    static native void standBy();

    static native void dismissStandby();

    /** Reads a field of any access, named in JNI's way. Reflection is far slower to start. */
    static native Object staticField(String className, String name, String type);

    /** As {@code setAccessible(true)}, in any module. */
    static native void unlock(AccessibleObject member);

    /** Runs the JVM's shutdown hooks, as the end of its last thread does. */
    static native void runJvmHooks();
}
