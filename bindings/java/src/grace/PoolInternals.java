package grace;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.Lock;
import java.util.function.BooleanSupplier;

/** What the JDK's executors do not tell: their threads, and the tasks inside their wrappers. */
final class PoolInternals {
    private static final String PACKAGE = "java.util.concurrent.";
    private static final Field DELEGATE = field("Executors$DelegatedExecutorService", "e");
    private static final Field LOCK = field("ThreadPoolExecutor", "mainLock");
    private static final Field WORKERS = field("ThreadPoolExecutor", "workers");
    private static final Field WORKER_THREAD = field("ThreadPoolExecutor$Worker", "thread");
    private static final Field CALLABLE = field("FutureTask", "callable");
    private static final Field ADAPTED = field("Executors$RunnableAdapter", "task");

    private PoolInternals() {}

    private static Field field(String type, String name) {
        return Internals.field(Internals.type(PACKAGE + type), name);
    }

    static ExecutorService unwrap(ExecutorService pool) {
        boolean isWrapper = DELEGATE.getDeclaringClass().isInstance(pool);
        return isWrapper ? unwrap((ExecutorService) Internals.get(DELEGATE, pool)) : pool;
    }

    static boolean isThreadPerTask(ExecutorService pool) {
        return pool.getClass().getName().equals(PACKAGE + "ThreadPerTaskExecutor");
    }

    /** Has a thread-per-task executor refuse some submitters, as it does if its factory gives no thread. */
    static void admitOnly(ExecutorService pool, BooleanSupplier isAdmitted) {
        Field field = Internals.field(pool.getClass(), "factory");
        ThreadFactory factory = (ThreadFactory) Internals.get(field, pool);
        Internals.set(field, pool, (ThreadFactory) task -> isAdmitted.getAsBoolean() ? factory.newThread(task) : null);
    }

    /** None for a kind of pool that is not the JDK's. */
    @SuppressWarnings("unchecked")
    static Collection<Thread> threads(ExecutorService pool) {
        if (isThreadPerTask(pool)) {
            return (Set<Thread>) Internals.get(Internals.field(pool.getClass(), "threads"), pool);
        }
        List<Thread> threads = new ArrayList<>();
        if (pool instanceof ThreadPoolExecutor) {
            Lock lock = (Lock) Internals.get(LOCK, pool);
            lock.lock();
            try {
                for (Object worker : (Set<?>) Internals.get(WORKERS, pool)) {
                    threads.add((Thread) Internals.get(WORKER_THREAD, worker));
                }
            } finally {
                lock.unlock();
            }
        } else if (pool instanceof ForkJoinPool) {
            for (Thread thread : MainThread.all()) {
                if (thread instanceof ForkJoinWorkerThread worker && worker.getPool() == pool) {
                    threads.add(thread);
                }
            }
        }
        return threads;
    }

    /** {@code awaitQuiescence} would run the tasks on this thread, where nothing can cancel them. */
    static boolean awaitQuiet(ForkJoinPool pool, long millis) throws InterruptedException {
        for (long waited = 0; waited < millis && !pool.isQuiescent(); waited++) {
            Thread.sleep(1);
        }
        return pool.isQuiescent();
    }

    /** Subtasks stay, since running tasks are going to join them. */
    static void takeSubmissions(ForkJoinPool pool, List<Runnable> tasks) {
        Method poll = Internals.method(ForkJoinPool.class, "pollSubmission");
        while (Internals.call(poll, pool) instanceof ForkJoinTask<?> task) {
            if (!task.isCancelled()) {
                tasks.add(task instanceof Runnable runnable ? runnable : new Submission(task));
            }
        }
    }

    private record Submission(ForkJoinTask<?> task) implements Runnable {
        @Override
        public void run() {
            task.quietlyInvoke();
        }
    }

    /** The class of the code inside a future. */
    static Class<?> kindOf(Runnable task) {
        Object code = task instanceof FutureTask ? Internals.get(CALLABLE, task) : null;
        code = ADAPTED.getDeclaringClass().isInstance(code) ? Internals.get(ADAPTED, code) : code;
        return (code == null ? task : code).getClass();
    }

    /**
     * The {@code Runnable} that the program submitted, which it can save, in place of the future around
     * it. That future is cancelled.
     */
    static Runnable asSubmitted(Runnable task) {
        ForkJoinTask<?> forked = task instanceof Submission submission ? submission.task
                : task instanceof ForkJoinTask<?> itself ? itself : null;
        if (forked != null) {
            String kind = forked.getClass().getName();
            if (!kind.startsWith(PACKAGE + "ForkJoinTask$") || !kind.contains("Runnable")) {
                return task;
            }
            forked.cancel(false);
            return (Runnable) Internals.get(Internals.field(forked.getClass(), "runnable"), forked);
        }
        if (!(task instanceof FutureTask<?> future) || task.getClass().getClassLoader() != null
                || !(Internals.get(CALLABLE, future) instanceof Callable<?> callable)) {
            return task;
        }
        boolean isRunnable = ADAPTED.getDeclaringClass().isInstance(callable);
        // A scheduled task would refuse to run once its pool has ended.
        if (!isRunnable && !(task instanceof RunnableScheduledFuture)) {
            return task;
        }
        future.cancel(false);
        return isRunnable ? (Runnable) Internals.get(ADAPTED, callable) : new FutureTask<>(callable);
    }
}
