import grace.Grace;
import grace.Phase;
import java.io.IOException;
import java.net.InetSocketAddress;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.AbstractHandler;
import org.eclipse.jetty.server.handler.StatisticsHandler;

/** Jetty, set up for a graceful stop in its own way, and managed in DRAIN. */
public final class JettyHost extends Cases {
    public static void main(String[] line) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(line[0])));
        StatisticsHandler graceful = new StatisticsHandler();
        graceful.setHandler(new AbstractHandler() {
            @Override
            public void handle(String target, Request base, HttpServletRequest request, HttpServletResponse response)
                    throws IOException {
                say("handling");
                until(server::isStopping);
                nap(100);
                say("answering");
                response.getWriter().print("served");
                base.setHandled(true);
            }
        });
        server.setHandler(graceful);
        server.setStopTimeout(60_000);
        Grace.manage(server, Phase.DRAIN).start();
        hook("flush", Phase.FLUSH);
        upAndWait();
    }
}
