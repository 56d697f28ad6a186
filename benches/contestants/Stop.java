import grace.Grace;
import grace.Phase;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.channels.ServerSocketChannel;
import java.util.concurrent.atomic.AtomicInteger;

/** {@code Stop HOOKS WAY}: see README.md. */
public final class Stop {
    private static final AtomicInteger RAN = new AtomicInteger();
    private static int total;
    private static volatile long first;

    private Stop() {}

    private static void hook() {
        int ran = RAN.incrementAndGet();
        if (ran == 1) {
            first = System.nanoTime();
        }
        if (ran == total) {
            System.out.println(new StringBuilder().append(first).append(' ').append(ran));
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        total = Integer.parseInt(arguments[0]);
        String way = arguments[1];
        for (int i = 0; i < total; i++) {
            if (way.startsWith("jvm")) {
                Runtime.getRuntime().addShutdownHook(new Thread(Stop::hook));
            } else if (way.equals("concurrent")) {
                Grace.hook("hook").concurrent().register(Stop::hook);
            } else {
                Grace.registerHook("hook", Phase.FLUSH, Stop::hook);
            }
        }
        if (way.equals("jvm")) {
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        } else if (way.equals("jvm accepts")) {
            try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
                System.out.println("ready");
                listener.accept().close();
            }
        }
        Grace.watch();
        ServerSocketChannel listener = way.equals("accepts") ? Grace.listen("127.0.0.1:0") : null;
        System.out.println("ready");
        if (listener != null && Grace.accept(listener) != null) {
            throw new IllegalStateException("nobody was to connect");
        }
        System.exit(Grace.await());
    }
}
