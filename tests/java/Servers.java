import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import grace.Grace;
import grace.HttpServers;
import grace.Phase;
import grace.Work;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

/** Listeners and the JDK's HTTP server. See test_servers.py. */
public final class Servers extends Cases {
    public static void main(String[] line) throws Throwable {
        run(Servers.class, line);
    }

    private static void echo(SocketChannel connection) throws IOException {
        try (connection) {
            ByteBuffer bytes = ByteBuffer.allocate(64);
            while (Grace.readable(connection) && connection.read(bytes.clear()) > 0) {
                try (Work work = Grace.work()) {
                    connection.write(bytes.flip());
                }
            }
        }
    }

    private static void serve(ServerSocketChannel listener, ExecutorService pool) throws IOException {
        for (SocketChannel next; (next = Grace.accept(listener)) != null; ) {
            SocketChannel connection = next;
            pool.execute(unchecked(() -> echo(connection)));
        }
    }

    static void echoServer() throws Exception {
        ServerSocketChannel listener = Grace.listen(arguments[0]);
        ExecutorService pool = pool(arguments[1]);
        hook("stop", Phase.STOP);
        hook("drain", Phase.DRAIN);
        pool.execute(unchecked(() -> serve(listener, pool)));
        upAndWait();
    }

    /** It accepts only once STOP has begun. */
    static void lateServer() throws Exception {
        ServerSocketChannel listener = Grace.listen(arguments[0]);
        Grace.watch();
        say("up");
        Grace.sleep(Duration.ofDays(1));
        serve(listener, pool("cached"));
        System.exit(Grace.await());
    }

    static void connectionIsWorkUntilClosed() throws Exception {
        ServerSocketChannel listener = Grace.listen("127.0.0.1:0");
        hook("drain", Phase.DRAIN);
        SocketChannel client = SocketChannel.open(listener.getLocalAddress());
        SocketChannel connection = Grace.accept(listener);
        same(connection.getRemoteAddress(), client.getLocalAddress());
        same(Grace.accept((ServerSocketChannel) listener.configureBlocking(false)), null);
        connection.configureBlocking(false).register(Selector.open(), SelectionKey.OP_READ);
        start("closer", () -> {
            untilPhase(Phase.STOP);
            say("open");
            readLine();
            say("closing");
            connection.socket().close();
        });
        upAndWait();
    }

    static void blockedCallsCanBeEnded() throws Exception {
        ExecutorService pool = pool(arguments[0]);
        for (boolean interrupts : new boolean[] {false, true}) {
            ServerSocketChannel listener = Grace.listen("127.0.0.1:0");
            SocketChannel client = SocketChannel.open(listener.getLocalAddress());
            SocketChannel connection = Grace.accept(listener);
            end(pool, () -> Grace.readable(connection), interrupts ? null : connection);
            end(pool, () -> Grace.accept(listener), interrupts ? null : listener);
            same(listener.isOpen() || connection.isOpen(), false);
            refused(ClosedChannelException.class, "", () -> Grace.accept(listener));
            client.close();
        }
        upAndWait();
    }

    private static void end(ExecutorService pool, Code call, AutoCloseable channel) throws Exception {
        Thread[] caller = new Thread[1];
        Future<?> ended = pool.submit(() -> {
            caller[0] = Thread.currentThread();
            refused(channel == null ? ClosedByInterruptException.class : AsynchronousCloseException.class, "", call);
        });
        until(() -> caller[0] != null && Arrays.stream(caller[0].getStackTrace())
                .anyMatch(frame -> frame.getMethodName().matches("awaitConnection|awaitInput|parkForInput")));
        if (channel == null) {
            caller[0].interrupt();
        } else {
            channel.close();
        }
        ended.get();
    }

    static void badAddresses() throws Exception {
        refused(IllegalArgumentException.class, "\"nonsense\"", () -> Grace.listen("nonsense"));
        refused(IllegalArgumentException.class, "bad address", () -> Grace.listen("127.0.0.1:1\0"));
        refused(IllegalArgumentException.class, "Unix", () -> HttpServers.create("unix:socket"));
        HttpServer server = HttpServers.create(" 127.0.0.1:0 ");
        String taken = "127.0.0.1:" + server.getAddress().getPort();
        refused(BindException.class, taken, () -> Grace.listen(taken));
        refused(BindException.class, "bound already", () -> HttpServers.bind(server, "127.0.0.1:0"));
        upAndWait();
    }

    private static void handle(HttpExchange exchange) throws IOException {
        switch (exchange.getRequestURI().getPath()) {
            case "/slow" -> {
                say("handling");
                readLine();
                Grace.work().close();
            }
            case "/stuck" -> {
                say("handling");
                hang();
            }
            case "/exit" -> System.exit(3);
            default -> {}
        }
        exchange.sendResponseHeaders(200, -1);
        exchange.close();
    }

    static void http() throws Exception {
        int port = Integer.parseInt(arguments[0]);
        HttpServer server = arguments[1].equals("grace")
                ? HttpServers.create("127.0.0.1:" + port)
                : HttpServer.create(new InetSocketAddress("127.0.0.1", port), 100);
        server.createContext("/slow", Servers::handle);
        Grace.manage(server);
        server.createContext("/", Servers::handle);
        if (!arguments[2].equals("none")) {
            server.setExecutor(Grace.manage(pool(arguments[2])));
        }
        server.start();
        hook("stop", Phase.STOP);
        hook("flush", Phase.FLUSH);
        upAndWait();
    }

    /** The first turn lets requests pile up into one round of the dispatcher, and STOP begins during the third. */
    static void httpInMidRound() throws Exception {
        HttpServer server = Grace.manage(HttpServers.create(arguments[0]));
        AtomicInteger turns = new AtomicInteger();
        server.createContext("/", Servers::handle);
        server.createContext("/turn", exchange -> {
            int turn = turns.incrementAndGet();
            if (turn == 1) {
                say("first");
                until(() -> Files.exists(Path.of("piled-up")));
            } else if (turn == 3) {
                say("third");
                untilPhase(Phase.STOP + 1);
            }
            handle(exchange);
        });
        server.start();
        upAndWait();
    }

    static void httpIsManagedAfterStop() throws Exception {
        Grace.watch();
        say("up");
        untilPhase(Phase.STOP + 1);
        Grace.manage(HttpServers.create("127.0.0.1:0")).start();
        System.exit(Grace.await());
    }

    static void httpIsNotRunning() throws Exception {
        Grace.manage(HttpServers.create("127.0.0.1:0"));
        HttpServer stopped = Grace.manage(HttpServers.create("127.0.0.1:0"));
        stopped.start();
        stopped.stop(0);
        upAndWait();
    }
}
