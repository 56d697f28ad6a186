package grace;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;

/**
 * The JDK's HTTP server on a listener from {@link Grace#listen}, which a supervisor can keep open
 * across a restart. Pass the server to {@link Grace#manage(Object)} as any other.
 */
public final class HttpServers {
    private HttpServers() {}

    /** A server for this address that has not been started. */
    public static HttpServer create(String address) throws IOException {
        return bind(HttpServer.create(), address);
    }

    /**
     * Binds a server that was created with no address, such as an {@code HttpsServer}.
     *
     * @return the server
     * @throws IllegalArgumentException for a bad address, or that of a Unix socket
     */
    public static <T extends HttpServer> T bind(T server, String address) throws IOException {
        HttpInternals inside = new HttpInternals(server);
        if (inside.listener().getLocalAddress() != null) {
            throw new BindException("the server is bound already, to " + server.getAddress());
        }
        ServerSocketChannel listener = Grace.listen(address);
        if (!(listener.getLocalAddress() instanceof InetSocketAddress)) {
            listener.close();
            throw new IllegalArgumentException("HttpServer cannot serve a Unix socket: " + address);
        }
        inside.use(listener);
        return server;
    }
}
