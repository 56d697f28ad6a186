package grace;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Finds out whether an executor that is still open has tasks to finish. */
final class PoolActivity {
    /** A worker that has been handed a task looks idle until it wakes. */
    private static final long WAKING_NANOS = 5_000_000;

    private final ExecutorService pool;
    private final Deque<RunnableScheduledFuture<?>> awaited = new ArrayDeque<>();
    /** Each kind of delayed task is awaited once, or one that schedules itself again would be for ever. */
    private final Set<Class<?>> awaitedKinds = new HashSet<>();

    PoolActivity(ExecutorService pool) {
        this.pool = pool;
    }

    /** Consumers and threads that are exiting will not finish, and nor will the tasks that they hold up. */
    boolean isBusy(Collection<Thread> consumers) {
        if (looksBusy(consumers)) {
            return true;
        }
        if (pool instanceof ThreadPoolExecutor plain && plain.getQueue() instanceof SynchronousQueue
                && plain.getPoolSize() > plain.getActiveCount()) {
            LockSupport.parkNanos(WAKING_NANOS);
            return looksBusy(consumers);
        }
        return false;
    }

    private boolean looksBusy(Collection<Thread> consumers) {
        // The queue is read first: a task that has left it is with a thread by then.
        boolean hasQueued = hasQueued();
        int held = 0;
        boolean isAnyRunning = false;
        Collection<Thread> threads = new ArrayList<>(PoolInternals.threads(pool));
        for (Thread thread : threads) {
            boolean isHeld = consumers.contains(thread) || Exit.hasBegun() && Exit.isExiting(thread);
            held += isHeld ? 1 : 0;
            isAnyRunning |= !isHeld && thread.getState() == Thread.State.RUNNABLE;
        }
        if (pool instanceof ThreadPoolExecutor plain) {
            boolean hasRoom = held < Math.max(Math.max(1, plain.getCorePoolSize()), threads.size());
            return hasQueued && hasRoom || isAnyRunning || plain.getActiveCount() > held;
        }
        if (pool instanceof ForkJoinPool forkJoin) {
            return hasQueued && held < forkJoin.getParallelism() || forkJoin.getActiveThreadCount() > held;
        }
        return threads.size() > held;
    }

    private boolean hasQueued() {
        if (pool instanceof ScheduledThreadPoolExecutor timer) {
            return hasScheduled(timer);
        }
        return pool instanceof ThreadPoolExecutor plain && !plain.getQueue().isEmpty()
                || pool instanceof ForkJoinPool forkJoin
                        && (forkJoin.hasQueuedSubmissions() || forkJoin.getQueuedTaskCount() > 0);
    }

    /** A consumer has had an item, so any kind of delayed task may be the one that feeds it. */
    synchronized void forgetAwaitedKinds() {
        awaitedKinds.clear();
    }

    private synchronized boolean hasScheduled(ScheduledThreadPoolExecutor timer) {
        while (!awaited.isEmpty() && (awaited.peek().isCancelled() || !timer.getQueue().contains(awaited.peek()))) {
            awaited.pop();
        }
        if (awaited.isEmpty() && timer.getExecuteExistingDelayedTasksAfterShutdownPolicy()) {
            long horizonMs = Pool.horizonMs();
            for (Runnable task : timer.getQueue()) {
                if (task instanceof RunnableScheduledFuture<?> delayed && !delayed.isPeriodic()
                        && !delayed.isCancelled() && delayed.getDelay(TimeUnit.MILLISECONDS) <= horizonMs
                        && !awaitedKinds.contains(PoolInternals.kindOf(delayed))) {
                    awaited.push(delayed);
                }
            }
            for (Runnable task : awaited) {
                awaitedKinds.add(PoolInternals.kindOf(task));
            }
        }
        return !awaited.isEmpty() || timer.getQueue().peek() instanceof RunnableScheduledFuture<?> next
                && next.getDelay(TimeUnit.NANOSECONDS) <= 0;
    }
}
