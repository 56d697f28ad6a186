package grace;

import java.util.concurrent.ExecutionException;

/** A managed process. It is signalled through its handle, since {@code Process.destroy} closes its pipes. */
final class Child extends Managed.Charge {
    private final ProcessHandle handle;
    /** Null if only the handle was given. */
    private final Process process;
    private volatile boolean wasKilled;

    Child(ProcessHandle handle, Process process) {
        if (handle.equals(ProcessHandle.current())) {
            throw new IllegalArgumentException("a process cannot manage itself");
        }
        this.handle = handle;
        this.process = process;
    }

    @Override
    void enlist(Integer phase) {
        register("process " + handle.pid(), phase == null ? Phase.CLOSE : phase, Native.CANCEL_LATE);
    }

    @Override
    int run() throws InterruptedException, ExecutionException {
        if (!handle.destroy() && handle.isAlive()) {
            return report(Native.FAILED, "this process may not signal it");
        }
        if (process != null) {
            process.waitFor();
        } else {
            handle.onExit().get();
        }
        return wasKilled ? report(Native.TIMED_OUT, "it outlasted SIGTERM, and was killed") : Native.OK;
    }

    @Override
    void cancel() {
        wasKilled = true;
        handle.destroyForcibly();
    }

    @Override
    boolean isFinished() {
        return process != null ? !process.isAlive() : !handle.isAlive();
    }
}
