package grace;

import java.util.List;
import java.util.concurrent.Semaphore;

/**
 * A unit test of your own shutdown: the real sequence over private hooks, with no signal and no exit.
 *
 * <pre>{@code
 * try (TestScope scope = TestScope.open()) {
 *     startTheService();
 *     Report report = scope.stop();
 *     assertEquals(0, report.status());
 * }
 * }</pre>
 *
 * <p>While it is open, every call to grace from any thread goes to it, and its settings start as the
 * defaults. Tests that open one take turns.
 */
public final class TestScope implements AutoCloseable {
    /** Held until Java's side has been put back too, which is after the core's scope has closed. */
    private static final Semaphore TURN = new Semaphore(1, true);
    private static volatile Thread opener;

    private final long latestRealToken = Step.latestToken();
    private final Managed realManaged = Managed.replace(new Managed());
    private boolean isClosed;

    private TestScope() {}

    /**
     * Waits for any other thread's scope to close, and opens one.
     *
     * @throws IllegalStateException if this thread has one open, or the process is really stopping
     */
    public static TestScope open() {
        if (opener == Thread.currentThread()) {
            throw new IllegalStateException("this thread has a test scope open already");
        }
        TURN.acquireUninterruptibly();
        try {
            Native.check(Native.scopeOpen());
        } catch (RuntimeException | Error failure) {
            TURN.release();
            throw failure;
        }
        opener = Thread.currentThread();
        Reserve.isRehearsal = true;
        Binding.start();
        return new TestScope();
    }

    /** Stops as SIGTERM would, unless {@link Grace#shutdown} has been called, and waits for the end. */
    public synchronized Report stop() {
        if (isClosed) {
            throw new IllegalStateException("the test scope is closed");
        }
        MainThread.introduce();
        Native.check(Native.scopeStop());
        String[] fields = Native.scopeReport();
        if (fields == null) {
            throw new ShuttingDownException("a real stop has ended the test scope");
        }
        return Report.of(fields);
    }

    /** Discards the hooks that have not run, ends the scope's consumers, and puts the real hooks back. */
    @Override
    public synchronized void close() {
        if (isClosed) {
            return;
        }
        isClosed = true;
        List<Step> discarded = Step.removeAfter(latestRealToken);
        Managed.replace(realManaged);
        Native.scopeClose();
        for (Step step : discarded) {
            if (step instanceof Gate.Alarm alarm) {
                alarm.run();
            }
        }
        Reserve.isRehearsal = false;
        opener = null;
        TURN.release();
    }
}
