import grace.Grace;
import grace.Phase;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Phaser;
import java.util.function.BooleanSupplier;

/** {@code Calls NAME THREADS}: see README.md. The first two of three runs warm the JIT. */
public final class Calls {
    private static final Phaser PHASER = new Phaser(1);
    private static final int MANY = 6_400_000;

    private Calls() {}

    private static double time(int rounds, int threads, BooleanSupplier call) throws InterruptedException {
        Thread[] started = new Thread[threads];
        long start = System.nanoTime();
        for (int i = 0; i < threads; i++) {
            started[i] = new Thread(() -> {
                for (int left = rounds / threads; left > 0; left--) {
                    if (!call.getAsBoolean()) {
                        Runtime.getRuntime().halt(1);
                    }
                }
            });
            started[i].start();
        }
        for (Thread thread : started) {
            thread.join();
        }
        int cores = Math.min(threads, Runtime.getRuntime().availableProcessors());
        return (System.nanoTime() - start) * (double) cores / rounds;
    }

    private static double timeQueue(boolean throughGrace) throws InterruptedException {
        int items = 1_000_000;
        BlockingQueue<CountDownLatch> queue = new LinkedBlockingQueue<>();
        CountDownLatch left = new CountDownLatch(items);
        for (int i = 0; i < items; i++) {
            queue.add(left);
        }
        Thread consumer = new Thread(() -> {
            try {
                while (!throughGrace) {
                    queue.take().countDown();
                }
                Grace.consume(queue, CountDownLatch::countDown);
            } catch (InterruptedException interrupted) {
                Runtime.getRuntime().halt(1);
            }
        });
        long start = System.nanoTime();
        consumer.start();
        left.await();
        return (System.nanoTime() - start) / (double) items;
    }

    private static boolean listenAndClose() {
        try {
            Grace.listen("127.0.0.1:0").close();
            return true;
        } catch (IOException failure) {
            return false;
        }
    }

    private static double measure(String name, int threads) throws InterruptedException {
        return switch (name) {
            case "work" -> time(MANY, threads, () -> {
                Grace.work().close();
                return true;
            });
            case "continue" -> time(MANY, threads, () -> {
                Grace.continueWork().close();
                return true;
            });
            case "Phaser" -> time(MANY, threads, () -> PHASER.register() >= 0 && PHASER.arriveAndDeregister() >= 0);
            case "keep_running" -> time(10 * MANY, threads, Grace::keepRunning);
            case "register" -> time(MANY / 50, threads, () -> {
                Grace.registerHook("hook", Phase.FLUSH, () -> {}).unregister();
                return true;
            });
            case "phase" -> time(MANY, threads, () -> Grace.phase() == 0);
            case "remaining" -> time(MANY, threads, () -> Grace.remaining().isEmpty());
            case "sleep" -> time(MANY / 10, threads, () -> {
                Grace.sleep(Duration.ZERO);
                return true;
            });
            case "ready" -> time(MANY / 10, threads, () -> {
                Grace.ready();
                return true;
            });
            case "listen" -> time(10_000, threads, Calls::listenAndClose);
            case "queue", "bare queue" -> timeQueue(name.equals("queue"));
            default -> throw new IllegalArgumentException(name);
        };
    }

    public static void main(String[] arguments) throws InterruptedException {
        Grace.watch();
        double nanos = 0;
        for (int run = 0; run < 3; run++) {
            nanos = measure(arguments[0], Integer.parseInt(arguments[1]));
        }
        System.out.println(nanos);
        Runtime.getRuntime().halt(PHASER.getRegisteredParties() - 1);
    }
}
