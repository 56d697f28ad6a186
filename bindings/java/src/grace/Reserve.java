package grace;

/**
 * Memory for a stop that finds the heap full.
 *
 * <p>A worker cannot even attach to the JVM then, so a standby thread, which is attached already,
 * waits in native code to let the reserve go.
 */
final class Reserve extends Daemon {
    private static final long MEGABYTE = 1 << 20;
    private static final Reserve STANDBY = new Reserve();
    private static volatile byte[] memory;
    /** A test scope is open. It is here because loading another class needs memory too. */
    static volatile boolean isRehearsal;

    private Reserve() {
        super("grace-standby");
    }

    static void keep() {
        try {
            // G1 allocates only from whole free regions, and one is at most a 1024th of the heap.
            long heap = Runtime.getRuntime().maxMemory();
            long region = Math.min(heap / 1024, 32 * MEGABYTE);
            memory = new byte[(int) Math.max(region, Math.min(heap / 16, 4 * MEGABYTE))];
            STANDBY.start();
        } catch (OutOfMemoryError noRoom) {
            memory = null;
        }
    }

    @Override
    void work() {
        Native.standBy();
        memory = null;
    }

    static void release() {
        if (!isRehearsal) {
            memory = null;
        }
    }

    /** A thread in native code would add 300 ms to the JVM's exit. */
    static void dismiss() {
        Native.dismissStandby();
        try {
            STANDBY.join();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
