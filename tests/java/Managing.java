import grace.Grace;
import grace.Phase;
import grace.Work;
import java.io.BufferedReader;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Pools, threads, processes and closeables. See test_managing.py. */
public final class Managing extends Cases {
    public static void main(String[] line) throws Throwable {
        run(Managing.class, line);
    }

    record Order(int id) implements Runnable {
        @Override
        public void run() {
            say("ran " + id);
        }
    }

    private static void sayLeftover(List<Runnable> tasks) {
        say("leftover " + tasks.stream().map(task -> ((Order) task).id()).sorted().toList());
    }

    private static void occupy(ExecutorService pool, Code code) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        pool.execute(unchecked(() -> {
            started.countDown();
            code.run();
        }));
        started.await();
    }

    static void taskSubmitsItsSequel() throws Exception {
        ExecutorService first = Grace.manage(pool(arguments[0]));
        ExecutorService next = arguments[1].equals("same") ? first : Grace.manage(pool(arguments[1]));
        CompletableFuture.runAsync(() -> until(first::isShutdown), first)
                .thenRunAsync(new Order(1), next)
                .thenRunAsync(new Order(2), next);
        Grace.registerHook("outsider",
                () -> refused(RejectedExecutionException.class, "", () -> next.execute(new Order(3))));
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    /** The pool that is fed is wound up first, and cannot take a task once it has been shut down. */
    static void sequelForAPoolThatCannotReopen() throws Exception {
        ExecutorService first = Grace.manage(pool(arguments[0]));
        ExecutorService next = arguments[1].equals("same") ? first : Grace.manage(pool(arguments[1]));
        first.submit(() -> {
            untilPhase(Phase.DRAIN);
            nap(100);
            next.submit(new Order(1));
        });
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    static void outsiderIsRefusedMeanwhile() throws Exception {
        Grace.setDeadline(Duration.ofHours(1));
        ExecutorService pool = Grace.manage(pool(arguments[0]));
        Thread outsider = start("outsider", () -> refused(RejectedExecutionException.class, "", () -> {
            while (nap(1)) {
                pool.execute(() -> {});
            }
        }));
        occupy(pool, outsider::join);
        upAndWait();
    }

    static void callerRuns() throws Exception {
        ThreadPoolExecutor pool = Grace.manage((ThreadPoolExecutor) pool("fixed"));
        pool.setRejectedExecutionHandler(new ThreadPoolExecutor.CallerRunsPolicy());
        Grace.registerHook("late", () -> pool.execute(new Order(1)));
        upAndWait();
    }

    record Endless(ExecutorService pool) implements Runnable {
        @Override
        public void run() {
            nap(1);
            pool.execute(this);
        }
    }

    static void endlessSequels() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(2));
        ExecutorService pool = Grace.manage(pool("fixed"), tasks -> say("leftover " + tasks.size()));
        pool.execute(new Endless(pool));
        upAndWait();
    }

    static void poolRunsItsQueue() throws Exception {
        ExecutorService pool = Grace.manage(pool(arguments[0]));
        AtomicInteger done = new AtomicInteger();
        for (int i = 0; i < 100; i++) {
            pool.execute(() -> {
                untilPhase(Phase.DRAIN);
                try (Work work = Grace.work()) {
                    done.incrementAndGet();
                }
            });
        }
        Grace.registerHook("flush", () -> say("done " + done));
        upAndWait();
    }

    static void poolRunsOutOfTime() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(3));
        ExecutorService pool = pool(arguments[0]);
        CountDownLatch handedBack = new CountDownLatch(1);
        Future<?>[] last = new Future<?>[1];
        if (arguments[1].equals("callback")) {
            Grace.manage(pool, tasks -> {
                sayLeftover(tasks);
                handedBack.countDown();
            });
            occupy(pool, handedBack::await);
        } else {
            Grace.manage(pool);
            occupy(pool, () -> until(() -> last[0] != null && last[0].isCancelled()));
        }
        pool.execute(new Order(1));
        pool.submit(new Order(2)).cancel(false);
        last[0] = pool.submit(new Order(3));
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    static void runningTaskIsInterrupted() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(3));
        occupy(Grace.manage(pool(arguments[0])), () -> say(nap(1_000_000) ? "slept" : "interrupted"));
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    static void taskIgnoresInterrupts() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(3));
        ExecutorService pool = Grace.manage(pool("fixed"));
        occupy(pool, Cases::hang);
        pool.execute(new Order(1));
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    static void failingCallback() {
        Grace.manage(Executors.newScheduledThreadPool(1), tasks -> {
            throw new IllegalStateException("disk full");
        }).schedule(new Order(1), 1, TimeUnit.DAYS);
        upAndWait();
    }

    static void scheduledTasks() {
        Grace.setDeadline(Duration.ofMinutes(10));
        ScheduledExecutorService timer = Grace.manage(Executors.newScheduledThreadPool(1), tasks -> {
            sayLeftover(tasks);
            tasks.forEach(Runnable::run);
        });
        timer.scheduleAtFixedRate(() -> {}, 0, 1, TimeUnit.MILLISECONDS);
        timer.schedule(new Order(2), 1, TimeUnit.DAYS);
        timer.schedule(new Order(3), 1, TimeUnit.DAYS).cancel(false);
        Grace.registerHook("soon", Phase.STOP, () -> timer.schedule(new Order(1), 200, TimeUnit.MILLISECONDS));
        upAndWait();
    }

    static void commonPool() throws Exception {
        occupy(Grace.manage(ForkJoinPool.commonPool()), () -> {
            untilPhase(Phase.DRAIN);
            say("finished");
        });
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    static void taskExits() throws Exception {
        Grace.setDeadline(Duration.ofMinutes(10));
        hook("flush", Phase.FLUSH);
        say("up");
        Grace.manage(pool(arguments[0])).execute(() -> System.exit(3));
        hang();
    }

    static void threadIsInFlight() {
        hook("drain", Phase.DRAIN);
        Grace.manage(start("ticker", () -> {
            while (Grace.keepRunning()) {
                Grace.sleep(Duration.ofDays(1));
            }
            say("out of the loop");
            readLine();
            say("finished");
        }));
        upAndWait();
    }

    static void threadIsStuck() {
        Grace.setDeadline(Duration.ofSeconds(2));
        hook("flush", Phase.FLUSH);
        Grace.manage(start("ticker", Cases::hang));
        upAndWait();
    }

    static void threadExits() {
        Grace.setDeadline(Duration.ofMinutes(10));
        hook("flush", Phase.FLUSH);
        CountDownLatch stop = openedAtStop();
        Grace.manage(start("quitter", () -> {
            stop.await();
            System.exit(3);
        }));
        upAndWait();
    }

    private static Process shell(String script) throws Exception {
        Process child = new ProcessBuilder("sh", "-c", script + "; echo; read line").start();
        child.inputReader().readLine();
        return child;
    }

    static void childGetsSigterm() throws Exception {
        Process child = Grace.manage(shell("trap 'echo goodbye; exit 7' TERM"));
        BufferedReader output = child.inputReader();
        Grace.registerHook("flush", () -> say("alive " + child.isAlive()));
        Grace.registerHook("logs", Phase.LOGS, () -> say(output.readLine() + " " + child.exitValue()));
        upAndWait();
    }

    static void childIsKilled() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(2));
        Process child = Grace.manage(shell("trap '' TERM"));
        Grace.registerHook("logs", Phase.LOGS, () -> say(child.waitFor()));
        upAndWait();
    }

    private static final class Engine {
        public void stop() {
            say("stopped in " + Grace.phase());
        }
    }

    static void closeables() {
        AutoCloseable twice = () -> say("closed in " + Grace.phase());
        same(Grace.manage(Grace.manage(twice)), twice);
        Grace.manage(new Engine(), Phase.DRAIN);
        refused(IllegalArgumentException.class, "java.lang.String", () -> Grace.manage("text"));
        refused(IllegalArgumentException.class, "700", () -> Grace.manage(new Engine(), 700));
        refused(IllegalArgumentException.class, "itself", () -> Grace.manage(ProcessHandle.current()));
        upAndWait();
    }

    static void finishedThingsAreForgotten() throws Exception {
        WeakReference<Object> thread = new WeakReference<>(Grace.manage(start("first", () -> {})));
        while (thread.get() != null) {
            for (int i = 0; i < 100; i++) {
                Grace.manage(Executors.newCachedThreadPool()).shutdown();
            }
            System.gc();
        }
        upAndWait();
    }
}
