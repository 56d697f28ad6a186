package grace;

import com.sun.net.httpserver.Filter;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpContext;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.LinkedList;
import java.util.List;
import java.util.Set;

/**
 * The inside of the JDK's HTTP server. Its public {@code stop} resets the backlog, cuts requests that
 * are waiting for a thread, and on Java 17 sleeps for its whole delay if no request is open.
 */
final class HttpInternals {
    private static final Class<?> SERVER = Internals.type("sun.net.httpserver.ServerImpl");
    private static final Class<?> CONNECTION = Internals.type("sun.net.httpserver.HttpConnection");
    private static final Field CHANNEL = Internals.field(CONNECTION, "chan");
    private static final Method CLOSE = Internals.method(CONNECTION, "close");
    private static final Class<?> EXCHANGE = Internals.type("sun.net.httpserver.ExchangeImpl");
    private static final Method UNWRAP = Internals.method(EXCHANGE, "get", HttpExchange.class);
    private static final Field RESPONSE_HEADERS = Internals.field(EXCHANGE, "rspHdrs");
    private static final Field LISTENER = Internals.field(SERVER, "schan");
    private static final Field DISPATCHER = Internals.field(SERVER, "dispatcherThread");

    private final Object server;
    private final Selector selector;
    private final Set<?> all;
    private final Set<?> idle;
    private final Set<?> silent;

    HttpInternals(HttpServer wrapper) {
        if (wrapper.getClass().getModule() != SERVER.getModule()) {
            throw new IllegalArgumentException(wrapper.getClass().getName()
                    + " is not the JDK's own HttpServer; register a hook that stops it");
        }
        server = Internals.get(Internals.field(wrapper.getClass(), "server"), wrapper);
        selector = (Selector) get("selector");
        all = (Set<?>) get("allConnections");
        idle = (Set<?>) get("idleConnections");
        silent = (Set<?>) get("newlyAcceptedConnections");
    }

    private Object get(String name) {
        return Internals.get(Internals.field(SERVER, name), server);
    }

    private void set(String name, Object value) {
        Internals.set(Internals.field(SERVER, name), server, value);
    }

    ServerSocketChannel listener() {
        return (ServerSocketChannel) Internals.get(LISTENER, server);
    }

    /** Null until the server has been started. */
    Thread dispatcher() {
        return (Thread) Internals.get(DISPATCHER, server);
    }

    /** Gives a server that is not bound this listener in place of its own. */
    void use(ServerSocketChannel listener) throws IOException {
        listener().close();
        listener.configureBlocking(false);
        set("listenerKey", listener.register(selector, SelectionKey.OP_ACCEPT));
        set("schan", listener);
        set("bound", true);
    }

    boolean isAccepting() {
        return listenerKey().isValid();
    }

    /** The listener stays registered until the dispatcher has finished its round. */
    void stopAccepting() {
        listenerKey().cancel();
        selector.wakeup();
    }

    private SelectionKey listenerKey() {
        return (SelectionKey) get("listenerKey");
    }

    /** Puts the filter first in every context, those still to be created included. */
    @SuppressWarnings("unchecked")
    void filterAll(Filter filter) {
        Object contexts = get("contexts");
        Field list = Internals.field(contexts.getClass(), "list");
        synchronized (contexts) {
            List<HttpContext> filtered = new Contexts(filter);
            for (HttpContext context : (List<HttpContext>) Internals.get(list, contexts)) {
                filtered.add(context);
            }
            Internals.set(list, contexts, filtered);
        }
    }

    @SuppressWarnings("serial")
    private static final class Contexts extends LinkedList<HttpContext> {
        private final Filter filter;

        Contexts(Filter filter) {
            this.filter = filter;
        }

        @Override
        public boolean add(HttpContext context) {
            context.getFilters().add(0, filter);
            return super.add(context);
        }
    }

    /** An exchange that an earlier filter has wrapped is left as it is. */
    static void replaceResponseHeaders(HttpExchange exchange, Headers replacement) {
        if (exchange.getClass().getModule() == SERVER.getModule()) {
            replacement.putAll(exchange.getResponseHeaders());
            Internals.set(RESPONSE_HEADERS, Internals.call(UNWRAP, null, exchange), replacement);
        }
    }

    /** A connection is busy from the first byte of a request until the last of the response. */
    record Census(int open, int busy) {}

    Census census() {
        int open = 0, busy = 0;
        for (Object connection : all.toArray()) {
            if (channelOf(connection).isOpen()) {
                open++;
                busy += idle.contains(connection) || silent.contains(connection) ? 0 : 1;
            }
        }
        return new Census(open, busy);
    }

    /** Whoever takes a connection out of its set owns it, so no request is cut that has begun. */
    void closeIdle() {
        for (Object connection : all.toArray()) {
            boolean hasInput = Native.hasInput(ChannelInternals.descriptorOf(channelOf(connection)));
            if (!hasInput && (idle.remove(connection) || silent.remove(connection))) {
                Internals.call(CLOSE, connection);
            }
        }
    }

    private static SocketChannel channelOf(Object connection) {
        return (SocketChannel) Internals.get(CHANNEL, connection);
    }
}
