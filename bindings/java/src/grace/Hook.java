package grace;

import java.time.Duration;
import java.util.Objects;

/** A registered hook. */
public final class Hook {
    private final Step step;

    private Hook(Step step) {
        this.step = step;
    }

    /**
     * Removes the hook. Once this returns, the hook is not running and never will. It waits if the
     * hook is running, and does nothing if it has run or been removed.
     *
     * @throws IllegalStateException from inside the hook, or if the hook has outrun its time
     */
    public void unregister() {
        Native.check(step.unregister(0));
    }

    /** The options of a hook. {@link Grace#hook} makes one. */
    public static final class Builder {
        private final String name;
        private int phase = Phase.FLUSH;
        private int flags;
        private long timeoutMs;

        Builder(String name) {
            this.name = Objects.requireNonNull(name, "name");
        }

        /** Sets the {@link Phase}, which is otherwise {@code FLUSH}. */
        public Builder phase(int phase) {
            this.phase = phase;
            return this;
        }

        /** Gives the hook less time than its phase would. Past it, the next hook starts. */
        public Builder timeout(Duration timeout) {
            timeoutMs = Durations.millis(timeout, "a timeout");
            if (timeoutMs == 0) {
                throw new IllegalArgumentException("a timeout cannot be zero");
            }
            return this;
        }

        /** Runs the hook on a worker, so that the next one of the same phase need not wait. */
        public Builder concurrent() {
            flags = Native.CONCURRENT;
            return this;
        }

        /**
         * Registers the hook.
         *
         * @throws IllegalArgumentException for a bad phase, or a name past the limit
         * @throws ShuttingDownException if its phase is over
         */
        public Hook register(Task task) {
            Step step = new TaskStep(Objects.requireNonNull(task, "task"));
            Native.check(step.tryRegister(name, phase, flags, timeoutMs));
            return new Hook(step);
        }
    }

    private static final class TaskStep extends Step {
        private final Task task;

        TaskStep(Task task) {
            this.task = task;
        }

        @Override
        int run() throws Exception {
            task.run();
            return Native.OK;
        }
    }
}
