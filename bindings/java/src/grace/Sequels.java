package grace;

import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Saves the tasks that grace's {@code shutdown} would make vanish: one that a managed pool's task
 * or a consumer submits, whose refusal ends up in a future that nobody reads, and one that
 * {@code CallerRunsPolicy} would discard in silence.
 */
final class Sequels implements RejectedExecutionHandler {
    private final RejectedExecutionHandler policy;
    private final Pool owner;

    private Sequels(RejectedExecutionHandler policy, Pool owner) {
        this.owner = owner;
        this.policy = policy;
    }

    /** A pool that the program has shut down itself refuses as the program meant it to. */
    static void admit(ThreadPoolExecutor pool, Pool owner) {
        if (!pool.isShutdown()) {
            pool.setRejectedExecutionHandler(new Sequels(pool.getRejectedExecutionHandler(), owner));
        }
    }

    @Override
    public void rejectedExecution(Runnable task, ThreadPoolExecutor pool) {
        if (!pool.isShutdown() || !isDue(task, pool) || !take(task, pool)) {
            policy.rejectedExecution(task, pool);
        }
    }

    /** A task that schedules itself again is periodic in all but name, and ends as those do. */
    private static boolean isDue(Runnable task, ThreadPoolExecutor pool) {
        return !(task instanceof RunnableScheduledFuture<?> scheduled)
                || !scheduled.isPeriodic() && scheduled.getDelay(TimeUnit.NANOSECONDS) <= 0
                        && pool instanceof ScheduledThreadPoolExecutor timer
                        && timer.getExecuteExistingDelayedTasksAfterShutdownPolicy();
    }

    private boolean take(Runnable task, ThreadPoolExecutor pool) {
        if (owner.runsCurrentThread() && owner.addSequel(pool, task)) {
            return true;
        }
        if (task instanceof RunnableScheduledFuture) {
            // It would cancel itself, outside its pool.
            return false;
        }
        if (policy instanceof ThreadPoolExecutor.CallerRunsPolicy) {
            task.run();
        } else if (!Managed.current().feeders.includeCurrentThread()) {
            return false;
        } else if (pool.getMaximumPoolSize() > 1) {
            task.run();
        } else {
            synchronized (this) {
                task.run();
            }
        }
        return true;
    }
}
