package grace;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * Graceful shutdown for the whole process.
 *
 * <pre>{@code
 * Grace.registerHook("cache", Phase.FLUSH, cache::save);
 * Grace.manage(executor);
 * System.exit(Grace.await());
 * }</pre>
 *
 * <p>SIGTERM, SIGINT, SIGHUP, {@link #shutdown}, {@code System.exit}, the end of the last thread and
 * an uncaught exception on the main thread all start the same stop: hooks run once, in the order of
 * their {@link Phase}, under one deadline. The JVM's own shutdown hooks run afterwards.
 *
 * <p>Every method may be called from any thread.
 */
public final class Grace {
    private Grace() {}

    /** Claims the signals now, or takes them back from a library that has replaced the handler. */
    public static void init() {
        Binding.start();
        Signals.declareHandlers();
        Native.check(Native.init());
    }

    /** Sets the time for the whole stop, which is otherwise 9 s. {@code GRACE_DEADLINE} overrides it. */
    public static void setDeadline(Duration deadline) {
        Native.check(Native.setDeadline(Durations.millis(deadline, "the deadline")));
    }

    /** Sets how long to keep serving after SIGTERM. {@code GRACE_DELAY} overrides it. */
    public static void setDelay(Duration delay) {
        Native.check(Native.setDelay(Durations.millis(delay, "the delay")));
    }

    /** Registers a hook in {@link Phase#FLUSH}. */
    public static Hook registerHook(String name, Task task) {
        return hook(name).register(task);
    }

    /**
     * Registers a hook. It runs on this thread if that is in {@link #await} or exiting, and otherwise
     * on a worker.
     *
     * @throws IllegalArgumentException for a bad phase, or a name past the limit
     * @throws ShuttingDownException if the phase is over
     */
    public static Hook registerHook(String name, int phase, Task task) {
        return hook(name).phase(phase).register(task);
    }

    /** Begins a hook that has options. */
    public static Hook.Builder hook(String name) {
        return new Hook.Builder(name);
    }

    /**
     * Blocks until a stop has come and is over. An interrupt does not end the wait.
     *
     * @return the status to pass to {@code System.exit}
     */
    public static int await() {
        Binding.start();
        MainThread.introduce();
        Signals.declareHandlers();
        int status = (int) Native.check(Native.await(0, 0));
        Exit.noteDecided();
        return status;
    }

    /** Starts a stop that ends with this exit status, and returns at once. */
    public static void shutdown(int status) {
        Binding.start();
        Native.shutdown(status);
    }

    /** Tells systemd or {@code grace start} that start-up is done. */
    public static void ready() {
        Binding.start();
        Native.check(Native.ready());
    }

    /**
     * On the main thread: promises to call {@link #await} or to exit. Until then the thread counts as
     * in-flight work, so a signal during a slow start-up does not close things underneath it.
     */
    public static void watch() {
        Binding.start();
        MainThread.noteWatching();
        Native.check(Native.watch());
    }

    /** True until STOP begins. On the main thread it also does what {@link #watch} does. */
    public static boolean keepRunning() {
        return Gate.keepRunning();
    }

    /** Sleeps, but not past the start of STOP. An interrupt ends it too, and stays set. */
    public static void sleep(Duration duration) {
        Gate.sleep(TimeUnit.NANOSECONDS.convert(duration));
    }

    /** The {@link Phase} that the stop has reached, or 0 before a stop. */
    public static int phase() {
        return Native.phase();
    }

    /** The time that this hook has left, or elsewhere the phase. Empty while no clock is running. */
    public static Optional<Duration> remaining() {
        long millis = Native.remainingMs();
        return millis < 0 ? Optional.empty() : Optional.of(Duration.ofMillis(millis));
    }

    /**
     * Begins work that the stop will wait for.
     *
     * @throws ShuttingDownException once STOP has begun, unless this follows from accepted work: it is
     *     inside other work, a task of a managed pool or a request of a managed server, or on a main
     *     thread that watches
     */
    public static Work work() {
        return Work.begin();
    }

    /**
     * Begins work that follows from accepted work, which is allowed after STOP too.
     *
     * @throws ShuttingDownException from FLUSH on
     */
    public static Work continueWork() {
        return Work.carryOn();
    }
}
