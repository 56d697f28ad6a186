package grace;

import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.locks.LockSupport;

/** Whether STOP has begun, read straight from the core's memory; and waiting until it has. */
final class Gate {
    private static final int NEWS = Native.STIRRED | Native.STOPPED | Native.DORMANT;
    private static final ByteBuffer STATE;

    static {
        Binding.start();
        STATE = Native.state().order(ByteOrder.nativeOrder());
    }

    private Gate() {}

    static boolean has(int bits) {
        int state = STATE.getInt(0);
        // It also keeps the compiler from moving the read out of a loop.
        VarHandle.acquireFence();
        return (state & bits) != 0;
    }

    static boolean keepRunning() {
        if (!has(NEWS | Native.UNWATCHED) || !MainThread.isCurrent() && !has(NEWS)) {
            return true;
        }
        MainThread.noteWatching();
        return Native.keepRunning();
    }

    /** It parks in Java, where an interrupt reaches it and a virtual thread frees its carrier. */
    static void sleep(long nanos) {
        long start = System.nanoTime();
        try (Alarm alarm = new Alarm().set()) {
            for (long left = nanos; left > 0; left = nanos - (System.nanoTime() - start)) {
                if (alarm.isDue() || Thread.currentThread().isInterrupted()) {
                    return;
                }
                LockSupport.parkNanos(left);
            }
        }
    }

    /** Wakes the thread that made it, when STOP begins. */
    static class Alarm extends Step implements AutoCloseable {
        final Thread sleeper = Thread.currentThread();
        private volatile boolean hasRung;

        /** It is refused only when STOP has begun, which {@link #isDue} then says. */
        final Alarm set() {
            long code = tryRegister("wake a thread", Native.STOP_BEGINS, Native.AT_MOMENT | Native.QUIET, 0);
            if (code != Native.E_STOPPED) {
                Native.check(code);
            }
            return this;
        }

        final boolean isDue() {
            return hasRung || has(Native.STOPPED);
        }

        void wake() {
            LockSupport.unpark(sleeper);
        }

        @Override
        final int run() {
            hasRung = true;
            wake();
            return Native.OK;
        }

        @Override
        public final void close() {
            unregister(Native.POLL);
        }
    }
}
