import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import grace.Grace;
import grace.HttpServers;
import grace.Phase;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * An order service that loses nothing when it is stopped: {@code Orders ADDRESS FOLDER}.
 *
 * <p>An order is acknowledged once it is queued. A pool processes it into a cache, which is written
 * to disk every second.
 */
public class Orders {
    private final Path file;
    private final int savedAtStart;
    private final StringBuilder cache = new StringBuilder();
    private final ExecutorService kitchen = Executors.newFixedThreadPool(4);

    Orders(Path file) throws IOException {
        this.file = file;
        savedAtStart = Files.exists(file) ? Files.readAllLines(file).size() : 0;
    }

    public static void main(String[] args) throws IOException {
        if (args.length != 2) {
            System.err.println("usage: Orders ADDRESS FOLDER");
            System.exit(2);
        }
        // A signal during start-up now waits for the hooks below to be registered.
        Grace.watch();
        Path folder = Files.createDirectories(Path.of(args[1]));
        takeLock(folder.resolve("lock"));

        Orders orders = new Orders(folder.resolve("orders.txt"));
        Grace.registerHook("cache", Phase.FLUSH, orders::save);
        Grace.manage(orders.kitchen, Orders::finishAnyway);
        Grace.manage(Executors.newSingleThreadScheduledExecutor())
                .scheduleWithFixedDelay(orders::saveBehind, 1, 1, TimeUnit.SECONDS);

        HttpServer server = Grace.manage(HttpServers.create(args[0]));
        server.setExecutor(Grace.manage(Executors.newCachedThreadPool()));
        server.createContext("/", orders::handle);
        server.start();

        System.out.println("ready");
        Grace.ready();
        System.exit(Grace.await());
    }

    private static void takeLock(Path lock) throws IOException {
        try {
            Files.createFile(lock);
        } catch (FileAlreadyExistsException taken) {
            System.err.println(lock + " exists: another instance is running, or was killed");
            System.exit(1);
        }
        Grace.registerHook("lock", Phase.CLOSE, () -> Files.delete(lock));
    }

    private void handle(HttpExchange exchange) throws IOException {
        String request = exchange.getRequestMethod() + " " + exchange.getRequestURI().getPath();
        if (request.matches("POST /orders/-?\\d{1,18}")) {
            long id = Long.parseLong(request.substring(request.lastIndexOf('/') + 1));
            kitchen.execute(() -> process(id));
            answer(exchange, 202, "");
        } else if (request.equals("GET /ready")) {
            answer(exchange, Grace.phase() == 0 ? 200 : 503, "");
        } else if (request.equals("GET /count")) {
            answer(exchange, 200, savedAtStart + "\n");
        } else {
            answer(exchange, 404, "");
        }
    }

    private static void answer(HttpExchange exchange, int status, String text) throws IOException {
        byte[] body = text.getBytes(StandardCharsets.UTF_8);
        try (exchange) {
            exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
            if (body.length > 0) {
                exchange.getResponseBody().write(body);
            }
        }
    }

    private synchronized void process(long id) {
        cache.append(id).append('\n');
    }

    /** Orders that the pool had no time for have been acknowledged all the same. */
    private static void finishAnyway(List<Runnable> unprocessed) {
        unprocessed.forEach(Runnable::run);
    }

    private synchronized void save() throws IOException {
        try (FileOutputStream out = new FileOutputStream(file.toFile(), true)) {
            out.write(cache.toString().getBytes(StandardCharsets.UTF_8));
            cache.setLength(0);
            out.getFD().sync();
        }
    }

    private void saveBehind() {
        try {
            save();
        } catch (IOException failure) {
            System.err.println("cannot save yet: " + failure);
        }
    }
}
