import java.nio.channels.ServerSocketChannel;

/** A JVM program without the library, with a shutdown hook of its own. */
public final class Plain {
    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook ran")));
        if (System.inheritedChannel() instanceof ServerSocketChannel listener) {
            System.out.println("listening on " + listener.getLocalAddress());
        }
        System.out.println("ready " + ProcessHandle.current().pid());
        Thread.sleep(Long.MAX_VALUE);
    }
}
