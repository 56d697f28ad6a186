import grace.Grace;
import grace.Hook;
import grace.Phase;
import grace.Report;
import grace.ShuttingDownException;
import grace.TestScope;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;

/** The test scope, and through it the edges of the API. Each case checks itself. */
public final class Scopes extends Cases {
    public static void main(String[] line) throws Throwable {
        run(Scopes.class, line);
        hook("real", Phase.FLUSH);
        upAndWait();
    }

    static void reportCanBeInspected() {
        String name = "caf\u00e9 \ud83d\ude00 \"\0\n";
        try (TestScope scope = TestScope.open()) {
            Grace.registerHook(name, Phase.CLOSE, () -> {});
            Grace.registerHook("cache", () -> {
                throw new IOException("disk full");
            });
            Report report = scope.stop();
            same(report.names(), List.of("cache", name));
            same(List.of(report.status(), report.cause(), report.step(name).phase()), List.of(1, "SIGTERM", 500));
            same(report.step("cache").outcome(), Report.Outcome.FAILED);
            same(report.step("cache").error(), "java.io.IOException: disk full");
            mentions(report.step("cache").stack(), "Scopes.java");
            mentions(report.json(), "\"steps\"");
        }
    }

    static void stuckHookHasItsStack() {
        try (TestScope scope = TestScope.open()) {
            Grace.hook("stuck").timeout(Duration.ofMillis(500)).register(Cases::hang);
            Report report = scope.stop();
            same(report.status(), 124);
            same(report.step("stuck").outcome(), Report.Outcome.TIMED_OUT);
            mentions(report.step("stuck").stack(), "Cases.hang");
        }
    }

    static void realHooksAreLeftAlone() {
        List<String> ran = new ArrayList<>();
        Hook real = Grace.registerHook("outside", () -> ran.add("outside"));
        try (TestScope scope = TestScope.open()) {
            Grace.shutdown(7);
            same(scope.stop().status(), 7);
        }
        try (TestScope scope = TestScope.open()) {
            Grace.registerHook("never run", () -> say("never run"));
            refused(IllegalStateException.class, "already", TestScope::open);
        }
        same(ran, List.of());
        real.unregister();
    }

    private static Void service() throws Exception {
        try (TestScope scope = TestScope.open()) {
            same(Grace.keepRunning(), true);
            BlockingQueue<Integer> queue = new LinkedBlockingQueue<>();
            List<Integer> handled = new ArrayList<>();
            CountDownLatch running = new CountDownLatch(1);
            queue.add(0);
            Grace.manage(start("consumer", () -> Grace.consume(queue, item -> {
                handled.add(item);
                running.countDown();
            })));
            running.await();
            ExecutorService pool = Grace.manage(pool("fixed"));
            Grace.registerHook("late", Phase.STOP, () -> queue.add(1));
            try (ServerSocketChannel listener = Grace.listen("127.0.0.1:0");
                    SocketChannel client = SocketChannel.open(listener.getLocalAddress())) {
                Grace.accept(listener).close();
            }
            same(scope.stop().status(), 0);
            same(handled, List.of(0, 1));
            same(pool.isTerminated(), true);
            refused(ShuttingDownException.class, "stopping", Grace::continueWork);
            return null;
        }
    }

    static void manyScopesAreIndependent() throws Exception {
        ExecutorService tests = pool("cached");
        List<Future<?>> results = new ArrayList<>();
        for (int i = 0; i < 30; i++) {
            results.add(tests.submit(Scopes::service));
        }
        for (Future<?> result : results) {
            result.get();
        }
    }

    static void closingEndsConsumers() throws Exception {
        Thread consumer;
        try (TestScope scope = TestScope.open()) {
            Thread started = start("consumer", () -> Grace.consume(new LinkedBlockingQueue<>(), Cases::say));
            until(() -> started.getState() == Thread.State.WAITING);
            consumer = started;
        }
        consumer.join();
    }

    static void removedHooksAreLetGo() {
        Object state = new Object();
        WeakReference<Object> reference = new WeakReference<>(state);
        Grace.registerHook("brief", state::toString).unregister();
        state = null;
        until(() -> {
            System.gc();
            return reference.get() == null;
        });
    }

    static void badInputIsNamed() {
        Duration negative = Duration.ofSeconds(-1), endless = Duration.ofSeconds(Long.MAX_VALUE);
        Class<IllegalArgumentException> bad = IllegalArgumentException.class;
        refused(bad, "99", () -> hook("early", 99));
        refused(bad, "-1", () -> hook("negative", -1));
        refused(bad, "4096", () -> hook("x".repeat(5000), Phase.FLUSH));
        refused(bad, "negative", () -> Grace.setDeadline(negative));
        refused(bad, "deadline", () -> Grace.setDeadline(Duration.ZERO));
        refused(bad, "deadline", () -> Grace.setDeadline(endless));
        refused(bad, "zero", () -> Grace.hook("hook").timeout(Duration.ZERO));
        refused(NullPointerException.class, "name", () -> Grace.hook(null));
        refused(NullPointerException.class, "task", () -> Grace.registerHook("hook", null));
        Hook hook = Grace.hook("patient").timeout(endless).register(() -> say("patient"));
        hook.unregister();
        hook.unregister();
        Grace.sleep(negative);
    }
}
