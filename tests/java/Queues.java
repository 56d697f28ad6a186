import grace.Grace;
import grace.Phase;
import grace.ShuttingDownException;
import grace.Work;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** Work guards and consumers. See test_queues.py. */
public final class Queues extends Cases {
    public static void main(String[] line) throws Throwable {
        run(Queues.class, line);
    }

    /** The producer is joined first, which must not let the consumer go. */
    static void mainJoinsItsConsumer() throws Exception {
        BlockingQueue<String> queue = new LinkedBlockingQueue<>();
        Runnable consume = () -> Grace.consume(queue, Cases::say);
        Code join;
        if (arguments[0].equals("thread")) {
            join = start("consumer", consume::run)::join;
        } else {
            ExecutorService pool = pool(arguments[1]);
            Future<?> future = pool.submit(consume);
            pool.shutdown();
            join = arguments[0].equals("future") ? future::get : () -> pool.awaitTermination(1, TimeUnit.DAYS);
        }
        Grace.watch();
        say("up");
        start("producer", () -> {
            untilPhase(Phase.STOP);
            nap(100);
            queue.add("late");
        }).join();
        join.run();
        System.exit(Grace.await());
    }

    /** The queue is too short for the items, so the pool cannot end unless they are consumed. */
    static void poolFeedsQueue() throws Exception {
        ExecutorService pool = Grace.manage(pool(arguments[0]));
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(2);
        AtomicInteger sum = new AtomicInteger();
        Runnable consume = () -> Grace.consume(queue, sum::addAndGet);
        pool.submit(() -> {}).get();
        Grace.registerHook("request", Phase.STOP, () -> pool.execute(unchecked(() -> {
            for (int item = 1; item <= 10; item++) {
                nap(10);
                queue.put(item);
            }
        })));
        Grace.registerHook("flush", () -> say("sum " + sum));
        Grace.watch();
        switch (arguments[1]) {
            case "thread" -> awaitIdle(start("consumer", consume::run));
            case "managed" -> awaitIdle(Grace.manage(start("consumer", consume::run)));
            case "pool" -> {
                CompletableFuture<Thread> worker = new CompletableFuture<>();
                pool.execute(() -> {
                    worker.complete(Thread.currentThread());
                    consume.run();
                });
                awaitIdle(worker.get());
            }
            default -> {
                say("up");
                consume.run();
                System.exit(Grace.await());
            }
        }
        upAndWait();
    }

    static void consumerBetweenPools() throws Exception {
        ExecutorService first = Grace.manage(pool("fixed")), last = Grace.manage(pool(arguments[0]));
        BlockingQueue<String> queue = new LinkedBlockingQueue<>();
        awaitIdle(start("consumer", () -> Grace.consume(queue, item -> last.submit(() -> say(item)))));
        first.execute(() -> {
            untilPhase(Phase.DRAIN);
            nap(50);
            queue.add("late");
        });
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    record Again(ScheduledExecutorService timer) implements Runnable {
        @Override
        public void run() {
            timer.schedule(this, 10, TimeUnit.MILLISECONDS);
        }
    }

    /** None of these pools will ever be empty by itself, and the deadline would outlast the test. */
    static void poolsThatFeedNothing() throws Exception {
        Grace.setDeadline(Duration.ofHours(1));
        ScheduledExecutorService timer = Grace.manage(Executors.newScheduledThreadPool(1), tasks -> {});
        BlockingQueue<String> queue = new LinkedBlockingQueue<>();
        new Again(timer).run();
        timer.scheduleAtFixedRate(() -> {}, 0, 10, TimeUnit.MILLISECONDS);
        Consumer<String> retry = item -> timer.schedule(() -> queue.add(item), 50, TimeUnit.MILLISECONDS);
        Grace.registerHook("retry", Phase.STOP, () -> retry.accept("abc"));
        ExecutorService full = Grace.manage(pool("fixed"));
        full.execute(() -> Grace.consume(new LinkedBlockingQueue<String>(), Cases::say));
        full.execute(() -> say("behind a consumer"));
        Grace.manage(pool("fixed"), Phase.LOGS).execute(() -> untilPhase(Phase.LOGS));
        Grace.watch();
        say("up");
        Grace.consume(queue, item -> {
            say(item);
            if (item.length() > 1) {
                retry.accept(item.substring(1));
            }
        });
        System.exit(Grace.await());
    }

    private static void tryWork(String where) {
        try (Work work = Grace.work()) {
            say(where + " admitted");
        } catch (ShuttingDownException refused) {
            say(where + " refused");
        }
    }

    private static void awaitIdle(Thread... consumers) {
        for (Thread consumer : consumers) {
            until(() -> consumer.getState() == Thread.State.WAITING);
        }
    }

    static void workThatFollows() throws Exception {
        Grace.watch();
        CountDownLatch stop = openedAtStop();
        start("request", () -> {
            try (Work work = Grace.work()) {
                say("up");
                stop.await();
                tryWork("nested");
            }
            tryWork("after");
        }).join();
        tryWork("main");
        System.exit(Grace.await());
    }

    static void workIsClosedElsewhereAndTwice() {
        hook("drain", Phase.DRAIN);
        CountDownLatch stop = openedAtStop();
        Work first = Grace.work(), second = Grace.work();
        start("closer", () -> {
            stop.await();
            first.close();
            first.close();
            say("one left");
            readLine();
            say("none left");
            second.close();
        });
        upAndWait();
    }

    static void mainEndsWithOpenWork() {
        hook("flush", Phase.FLUSH);
        Grace.work();
        say("up");
    }

    static void hookClosesTheExitingThreadsWork() {
        Grace.registerHook("close", Grace.work()::close);
        say("up");
        System.exit(0);
    }

    static void queueIsAlsoManaged() {
        @SuppressWarnings("serial")
        class Journal extends LinkedBlockingQueue<String> implements AutoCloseable {
            @Override
            public void close() {
                say("closed");
            }
        }
        Journal journal = Grace.manage(new Journal());
        awaitIdle(start("consumer", () -> Grace.consume(journal, Cases::say)));
        upAndWait();
    }

    static void stuckWork() throws Exception {
        Grace.setDeadline(Duration.ofSeconds(2));
        Grace.watch();
        pool(arguments[0]).execute(() -> {
            try (Work work = Grace.work()) {
                upAndHang();
            }
        });
        System.exit(Grace.await());
    }

    static void pipeline() {
        BlockingQueue<Integer> first = new ArrayBlockingQueue<>(8), second = new SynchronousQueue<>();
        BlockingQueue<Integer> third = new LinkedBlockingQueue<>();
        AtomicInteger sum = new AtomicInteger();
        CountDownLatch stop = openedAtStop();
        Work request = Grace.work();
        awaitIdle(start("last", () -> Grace.consume(third, sum::addAndGet)),
                Grace.manage(start("middle", () -> Grace.consume(second, third::put))),
                start("first", () -> Grace.consume(first, second::put)),
                start("also first", () -> Grace.consume(first, second::put)));
        start("request", () -> {
            stop.await();
            for (int item = 1; item <= 1000; item++) {
                first.put(item);
            }
            request.close();
        });
        Grace.registerHook("drain", Phase.DRAIN, () -> say("sum " + sum));
        upAndWait();
    }

    static void consumerOnMain() throws Exception {
        BlockingQueue<String> queue = new LinkedBlockingQueue<>();
        queue.add("up");
        Grace.registerHook("late", Phase.STOP, () -> queue.add("late"));
        hook("drain", Phase.DRAIN);
        Grace.consume(queue, item -> {
            say(item);
            untilPhase(Phase.STOP);
            same(nap(20), true);
        });
        say("returned");
        System.exit(Grace.await());
    }

    static void itemsAreLeft() {
        Grace.setDeadline(Duration.ofSeconds(2));
        BlockingQueue<Integer> queue = new LinkedBlockingQueue<>(List.of(1, 2, 3));
        start("slow", () -> Grace.consume(queue, item -> untilPhase(Phase.FLUSH)));
        until(() -> queue.size() == 2);
        Grace.registerHook("flush", () -> say("left " + queue));
        if (arguments[0].equals("saved")) {
            Grace.registerHook("save", Phase.FLUSH + 1, queue::clear);
        }
        upAndWait();
    }

    static void consumerDies() {
        BlockingQueue<Integer> queue = new LinkedBlockingQueue<>(List.of(1, 2));
        refused(IOException.class, "boom", () -> Grace.consume(queue, item -> {
            throw new IOException("boom");
        }));
        upAndWait();
    }

    static void interrupts() throws Exception {
        Thread consumer = start("consumer", () -> {
            Grace.consume(new LinkedBlockingQueue<String>(), Cases::say);
            Grace.sleep(Duration.ofDays(1));
            same(Thread.interrupted(), true);
            say("up");
        });
        Grace.watch();
        awaitIdle(consumer);
        consumer.interrupt();
        System.exit(Grace.await());
    }

    static void idle() {
        awaitIdle(start("grace-consumer", () -> Grace.consume(new LinkedBlockingQueue<String>(), Cases::say)));
        upAndWait();
    }

    static void million() {
        Grace.setDeadline(Duration.ofMinutes(1));
        BlockingQueue<Integer> queue = new LinkedBlockingQueue<>();
        AtomicInteger count = new AtomicInteger();
        awaitIdle(start("consumer", () -> Grace.consume(queue, item -> count.incrementAndGet())));
        Grace.registerHook("fill", Phase.STOP, () -> {
            for (int item = 0; item < 1_000_000; item++) {
                queue.add(1);
            }
        });
        Grace.registerHook("count", () -> say(count));
        upAndWait();
    }
}
