package grace;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.Future;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * A managed executor. Each task runs, is handed back, or is counted as dropped.
 *
 * <p>When time is short, the unstarted tasks are taken away first. Those that are running are
 * interrupted only if they do not finish soon after.
 */
final class Pool extends Managed.Charge {
    /** How far ahead a scheduled task is waited for, when no clock is running. */
    private static final long HORIZON_MS = 5000;

    final PoolActivity activity;
    private final ExecutorService pool;
    /** What is behind a wrapper such as {@code newSingleThreadExecutor}'s. */
    private final ExecutorService engine;
    private final Consumer<List<Runnable>> onLeftover;
    private final Feeders feeders = Managed.current().feeders;
    private final List<Runnable> unstarted = new ArrayList<>();
    private volatile int dropped;
    private Throwable callbackFailure;
    private boolean wasInterrupted;
    private volatile boolean isOutOfTime;
    private boolean drainsBeforeFlush;

    Pool(ExecutorService pool, Consumer<List<Runnable>> onLeftover) {
        this.pool = pool;
        this.engine = PoolInternals.unwrap(pool);
        this.onLeftover = onLeftover;
        this.activity = new PoolActivity(engine);
    }

    @Override
    void enlist(Integer phase) {
        drainsBeforeFlush = phase == null || phase < Phase.FLUSH;
        register(nameOf(engine), phase == null ? Phase.DRAIN : phase, Native.CANCEL_EARLY);
    }

    boolean runsCurrentThread() {
        return engine instanceof ForkJoinPool
                ? ForkJoinTask.getPool() == engine
                : PoolInternals.threads(engine).contains(Thread.currentThread());
    }

    /** Whether it has a task to finish before FLUSH, apart from what these threads are doing. */
    boolean isBusy(Collection<Thread> consumers) {
        return drainsBeforeFlush && activity.isBusy(consumers);
    }

    /** How far ahead it is any use to wait for a scheduled task: until the cancellation. */
    static long horizonMs() {
        long left = Native.remainingMs();
        return left < 0 ? HORIZON_MS : left - left / 5;
    }

    @Override
    int run() throws Throwable {
        awaitFeeders();
        refuseNewTasks();
        boolean isEmpty;
        do {
            isEmpty = awaitEnd(Exit.LOOK_MS);
        } while (!isEmpty && !hasOnlyExitingThreads());
        synchronized (this) {
            if (!isEmpty) {
                takeQueue();
            }
            handBack();
            if (callbackFailure != null) {
                throw callbackFailure;
            }
            int outcome = wasInterrupted ? Native.TIMED_OUT : dropped > 0 ? Native.FAILED : Native.OK;
            return outcome == Native.OK ? outcome : report(outcome, losses());
        }
    }

    @Override
    void cancel() {
        // The phase may have more than twice as long left as this step has.
        long patienceMs = Native.remainingMs() / 4;
        synchronized (this) {
            refuseNewTasks();
            isOutOfTime = true;
            takeQueue();
            handBack();
        }
        if (!awaitEnd(patienceMs)) {
            synchronized (this) {
                wasInterrupted = true;
                unstarted.addAll(pool.shutdownNow());
                handBack();
            }
        }
    }

    /**
     * Only a plain pool can take a task from another once it is shut down: see {@link Sequels}. Any other
     * stays open while one may come, for up to half its time.
     */
    private void awaitFeeders() {
        boolean isPlain = engine instanceof ThreadPoolExecutor && !(engine instanceof ScheduledThreadPoolExecutor);
        if (isPlain || pool.isShutdown()) {
            return;
        }
        boolean refusesItsOwn = PoolInternals.isThreadPerTask(engine);
        if (refusesItsOwn) {
            PoolInternals.admitOnly(engine, feeders::includeCurrentThread);
        }
        long giveUp = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(horizonMs()) / 2;
        while (feeders.areActive(refusesItsOwn ? null : this) && System.nanoTime() < giveUp && !isOutOfTime) {
            LockSupport.parkNanos(1_000_000);
        }
    }

    private synchronized void refuseNewTasks() {
        if (engine instanceof ThreadPoolExecutor plain) {
            Sequels.admit(plain, this);
        }
        if (!(engine instanceof ScheduledThreadPoolExecutor timer)) {
            pool.shutdown();
            return;
        }
        timer.setContinueExistingPeriodicTasksAfterShutdownPolicy(false);
        pool.shutdown();
        long horizonMs = horizonMs();
        for (Runnable task : timer.getQueue().toArray(new Runnable[0])) {
            if (task instanceof RunnableScheduledFuture<?> scheduled && !scheduled.isPeriodic()
                    && scheduled.getDelay(TimeUnit.MILLISECONDS) > horizonMs && timer.remove(task)) {
                unstarted.add(task);
            }
        }
    }

    /** Takes a task from one of the pool's own. False if the queue has no room for it. */
    synchronized boolean addSequel(ThreadPoolExecutor plain, Runnable task) {
        if (isOutOfTime) {
            unstarted.add(task);
            handBack();
            return true;
        }
        boolean isQueued = plain.getQueue().offer(task);
        // The idle workers have left, and this one may be about to wait for the result.
        plain.prestartCoreThread();
        return isQueued;
    }

    private boolean awaitEnd(long millis) {
        try {
            // The common pool never ends.
            return engine instanceof ForkJoinPool forkJoin && forkJoin == ForkJoinPool.commonPool()
                    ? PoolInternals.awaitQuiet(forkJoin, millis)
                    : pool.awaitTermination(millis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException notForUs) {
            return false;
        }
    }

    private boolean hasOnlyExitingThreads() {
        if (!Exit.hasBegun()) {
            return false;
        }
        Collection<Thread> threads = PoolInternals.threads(engine);
        int exiting = 0;
        for (Thread thread : threads) {
            exiting += Exit.isExiting(thread) ? 1 : 0;
        }
        // A fork-join pool keeps its idle threads until the last task is over.
        int busy = engine instanceof ForkJoinPool forkJoin ? forkJoin.getActiveThreadCount() : threads.size();
        return exiting > 0 && exiting >= busy;
    }

    /** Any other kind of pool gives up its queue only to {@code shutdownNow}. */
    private void takeQueue() {
        if (engine instanceof ThreadPoolExecutor plain) {
            plain.getQueue().drainTo(unstarted);
            for (Runnable notDue : plain.getQueue().toArray(new Runnable[0])) {
                if (plain.remove(notDue)) {
                    unstarted.add(notDue);
                }
            }
            // It has to look at its queue again in order to end.
            plain.shutdown();
        } else if (engine instanceof ForkJoinPool forkJoin) {
            PoolInternals.takeSubmissions(forkJoin, unstarted);
        }
    }

    private void handBack() {
        List<Runnable> tasks = new ArrayList<>(unstarted.size());
        for (Runnable task : unstarted) {
            if (!(task instanceof Future<?> future && future.isCancelled())) {
                tasks.add(onLeftover == null ? task : PoolInternals.asSubmitted(task));
            }
        }
        unstarted.clear();
        if (onLeftover == null) {
            dropped += tasks.size();
            for (Runnable task : tasks) {
                if (task instanceof Future<?> awaited) {
                    awaited.cancel(false);
                }
            }
        } else if (!tasks.isEmpty()) {
            try {
                onLeftover.accept(tasks);
            } catch (Throwable failure) {
                callbackFailure = failure;
            }
        }
    }

    private String losses() {
        StringJoiner losses = new StringJoiner("; ");
        if (wasInterrupted) {
            losses.add("its running tasks were interrupted");
        }
        if (dropped > 0) {
            losses.add(dropped + (dropped == 1 ? " queued task was" : " queued tasks were") + " dropped");
        }
        return losses.toString();
    }

    @Override
    String describe() {
        return (losses() + "\n" + Stacks.of(PoolInternals.threads(engine))).strip();
    }

    @Override
    boolean isFinished() {
        return pool.isTerminated();
    }
}
