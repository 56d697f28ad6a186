package grace;

import java.io.IOException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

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
        // A signal during the next two calls must find the main thread spoken for.
        Native.watch();
        Signals.declareHandlers();
        Exit.warmUp();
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
        Exit.warmUp();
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

    /**
     * Passes the queue's items to the handler, each as work, until the stop has drained it.
     *
     * <p>After STOP it goes on until no other work is in flight, the managed pools are idle and every
     * consumed queue is empty. Items that are left when DRAIN ends stay in the queue for a FLUSH hook;
     * any that are still there after the last phase fail the stop. An interrupt makes it return, and
     * stays set.
     *
     * @throws E what the handler throws, which ends this consumer
     */
    public static <T, E extends Exception> void consume(
            BlockingQueue<T> queue, ItemHandler<? super T, E> handler) throws E {
        Objects.requireNonNull(queue, "queue");
        new QueueConsumer<T, E>(queue, Objects.requireNonNull(handler, "handler")).consume();
    }

    /**
     * Has the stop wind something up.
     *
     * <ul>
     *   <li>An {@code ExecutorService} runs its queue in DRAIN. Tasks that there is no time for count as
     *       dropped, which fails the stop.
     *   <li>A {@code Thread} is joined as in-flight work.
     *   <li>An {@code HttpServer} stops accepting in STOP, its requests are in-flight work, and it is
     *       closed in DRAIN.
     *   <li>A {@code Process} or {@code ProcessHandle} gets SIGTERM in CLOSE, and SIGKILL at the cut-off.
     *   <li>Anything else has its {@code close}, {@code shutdown} or {@code stop} called in CLOSE.
     * </ul>
     *
     * @return the same object
     * @throws IllegalArgumentException if it is none of these
     * @throws ShuttingDownException if its phase is over
     */
    public static <T> T manage(T thing) {
        return Managed.manage(thing, null, null);
    }

    /** As {@link #manage(Object)}, in another {@link Phase}. */
    public static <T> T manage(T thing, int phase) {
        return Managed.manage(thing, phase, null);
    }

    /**
     * As {@link #manage(Object)}, but tasks that there is no time for go to the callback, before FLUSH.
     * It is not called if there are none. A {@code Runnable} comes back as it was submitted, and its
     * future is cancelled; a {@code Callable} comes back inside a {@code Runnable}.
     */
    public static <T extends ExecutorService> T manage(T pool, Consumer<List<Runnable>> onLeftover) {
        return Managed.manage(pool, null, Objects.requireNonNull(onLeftover, "onLeftover"));
    }

    /** As {@link #manage(ExecutorService, Consumer)}, in another {@link Phase}. */
    public static <T extends ExecutorService> T manage(T pool, int phase, Consumer<List<Runnable>> onLeftover) {
        return Managed.manage(pool, phase, Objects.requireNonNull(onLeftover, "onLeftover"));
    }

    /**
     * Listens on {@code host:port}, {@code [::1]:port} or {@code unix:PATH}. If a supervisor has passed
     * a socket with that address, in {@code LISTEN_FDS} or as descriptor 0, that one is used.
     *
     * @throws IllegalArgumentException if the address cannot be understood
     */
    public static ServerSocketChannel listen(String address) throws IOException {
        return Sockets.listen(address);
    }

    /**
     * Waits for a connection, which counts as work until it is closed. On the main thread it also does
     * what {@link #watch} does.
     *
     * @return null once STOP has begun and the backlog has been served; also, for a non-blocking
     *     listener, when no connection is waiting
     */
    public static SocketChannel accept(ServerSocketChannel listener) throws IOException {
        return Sockets.accept(listener);
    }

    /**
     * Waits for a connection's next request.
     *
     * @return true when a read would not block; false when STOP has begun and the connection has
     *     stayed silent for a short while
     */
    public static boolean readable(SocketChannel connection) throws IOException {
        return Sockets.readable(connection);
    }
}
