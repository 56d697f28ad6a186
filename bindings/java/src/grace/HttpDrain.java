package grace;

import com.sun.net.httpserver.Filter;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.nio.channels.ServerSocketChannel;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/**
 * A managed {@code HttpServer}. It stops accepting as STOP begins. This step, which is in-flight work,
 * then sees the backlog and the open connections served, and a last one closes what is left.
 */
final class HttpDrain extends Managed.Charge {
    private static final long LOOK_NANOS = 500_000;
    /** The dispatcher may be in a slow handler, which must not hold the STOP hooks back. */
    private static final int LOOKS_AT_STOP = 20;

    private final HttpServer server;
    private final HttpInternals inside;
    private final Map<Thread, HttpExchange> handlers = new ConcurrentHashMap<>();
    private final Step stopping = new Stopping();
    private final Step closing = new Ending();
    private String name;
    private boolean closesFirstInDrain;
    private volatile boolean isDrained;

    private HttpDrain(HttpServer server) {
        this.server = server;
        inside = new HttpInternals(server);
    }

    static Managed.Charge of(Object server) {
        return new HttpDrain((HttpServer) server);
    }

    @Override
    void enlist(Integer phase) {
        name = nameOf(server).replace("Impl", "");
        closesFirstInDrain = phase == null;
        closing.register(name + " connections", phase == null ? Phase.DRAIN : phase, Native.QUIET);
        // A slow start-up may get here after STOP has begun. `run` then closes the listener.
        stopping.tryRegister(name + " listener", Native.STOP_BEGINS, Native.AT_MOMENT | Native.QUIET, 0);
        try {
            register(name, Native.IN_FLIGHT, Native.AT_MOMENT);
        } catch (RuntimeException refused) {
            discharge();
            throw refused;
        }
        inside.filterAll(new Requests());
        // Reflection is slow the first time, which should not be during the stop.
        ChannelInternals.descriptorOf(inside.listener());
        inside.census();
        isDispatching();
    }

    @Override
    void discharge() {
        stopping.unregister(Native.POLL);
        closing.unregister(Native.POLL);
        super.discharge();
    }

    @Override
    boolean isFinished() {
        return inside.dispatcher() != null && !inside.dispatcher().isAlive() && handlers.isEmpty();
    }

    /**
     * From ANNOUNCE on a response is the last of its connection, even if its request came earlier. The
     * server asks for this header just before it sends them all.
     */
    private static final class LastResponse extends Headers {
        @Override
        public List<String> get(Object name) {
            if ("Connection".equals(name) && Native.phase() != 0) {
                set("Connection", "close");
            }
            return super.get(name);
        }
    }

    /** Each request is work. */
    private final class Requests extends Filter {
        @Override
        @SuppressWarnings("try")
        public void doFilter(HttpExchange exchange, Chain chain) throws IOException {
            HttpInternals.replaceResponseHeaders(exchange, new LastResponse());
            try (Work work = Work.tryCarryOn(Ledger.current())) {
                handlers.put(Thread.currentThread(), exchange);
                chain.doFilter(exchange);
            } finally {
                handlers.remove(Thread.currentThread());
            }
        }

        @Override
        public String description() {
            return "grace: counts requests as in-flight work";
        }
    }

    private final class Stopping extends Step {
        @Override
        int run() throws IOException {
            if (closesFirstInDrain) {
                // The newest runs first, so no request comes in for a pool that has been shut down.
                closing.unregister(0);
                closing.register(name + " connections", Phase.DRAIN, Native.QUIET);
            }
            if (inside.listener().isOpen()) {
                Native.ownListener(ChannelInternals.descriptorOf(inside.listener()));
            }
            for (int look = 0; look < LOOKS_AT_STOP && !closeListenerIfEmpty(); look++) {
                LockSupport.parkNanos(LOOK_NANOS);
            }
            return Native.OK;
        }
    }

    /** True once it is closed. The backlog of an inherited listener is left to the successor. */
    private boolean closeListenerIfEmpty() throws IOException {
        ServerSocketChannel listener = inside.listener();
        // Closed under the dispatcher, it would make `accept` throw, which can leave that thread spinning for good.
        if (!isDispatching() || !listener.isRegistered()) {
            listener.close();
            return true;
        }
        int fd = ChannelInternals.descriptorOf(listener);
        if (inside.isAccepting() && !(Native.stopListening(fd) && Native.hasInput(fd))) {
            inside.stopAccepting();
        }
        return false;
    }

    /** With no executor, a handler that calls {@code System.exit} takes the dispatcher with it. */
    private boolean isDispatching() {
        Thread dispatcher = inside.dispatcher();
        return dispatcher != null && dispatcher.isAlive() && !Exit.isExiting(dispatcher);
    }

    @Override
    int run() throws IOException {
        // Once the listener is deregistered, every connection that came from it is in the census.
        while (!closeListenerIfEmpty()) {
            LockSupport.parkNanos(LOOK_NANOS);
        }
        Sockets.Quiet quiet = new Sockets.Quiet();
        for (HttpInternals.Census now; isDispatching() && (now = inside.census()).open() > abandoned(); ) {
            if (now.busy() > abandoned()) {
                quiet = new Sockets.Quiet();
            } else if (quiet.millisLeft() <= 0) {
                break;
            }
            LockSupport.parkNanos(LOOK_NANOS * (1 + now.open() / 100));
        }
        isDrained = true;
        return Native.OK;
    }

    /** Requests that will never be answered, because their handler is ending the program. */
    private int abandoned() {
        int count = 0;
        for (Map.Entry<Thread, HttpExchange> handler : handlers.entrySet()) {
            count += Exit.isExiting(handler.getKey()) && handler.getValue().getResponseCode() < 0 ? 1 : 0;
        }
        return count;
    }

    @Override
    String describe() {
        return "connections with a request that has not been answered: " + inside.census().busy();
    }

    private final class Ending extends Step {
        @Override
        int run() {
            boolean isInTime = isDrained;
            while (isInTime && isDispatching() && inside.census().open() > abandoned()) {
                inside.closeIdle();
                LockSupport.parkNanos(LOOK_NANOS);
            }
            if (isInTime && isDispatching()) {
                server.stop(0);
                return Native.OK;
            }
            // `stop` joins the dispatcher, which may be the very thread that is stuck.
            new Daemon("grace-http") {
                @Override
                void work() {
                    if (inside.dispatcher() != null) {
                        server.stop(0);
                    }
                }
            }.start();
            return Native.OK;
        }

        @Override
        String describe() {
            return HttpDrain.this.describe();
        }
    }
}
