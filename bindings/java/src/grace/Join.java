package grace;

/** A managed thread. */
final class Join extends Managed.Charge {
    private final Thread thread;
    private boolean isInFlight;

    Join(Thread thread) {
        this.thread = thread;
    }

    /** Whether the wait for in-flight work includes the calling thread. */
    static boolean awaitsCurrentThread() {
        return Managed.current().get(Thread.currentThread()) instanceof Join join && join.isInFlight;
    }

    @Override
    void enlist(Integer phase) {
        isInFlight = phase == null;
        String name = ("thread " + thread.getName()).strip();
        register(name, isInFlight ? Native.IN_FLIGHT : phase, isInFlight ? Native.AT_MOMENT : 0);
    }

    @Override
    int run() throws InterruptedException {
        while (thread.isAlive() && thread != Thread.currentThread() && !Exit.isExiting(thread)) {
            thread.join(Exit.LOOK_MS);
        }
        return Native.OK;
    }

    @Override
    String describe() {
        return Stacks.of(thread);
    }

    @Override
    boolean isFinished() {
        return thread.getState() == Thread.State.TERMINATED;
    }
}
