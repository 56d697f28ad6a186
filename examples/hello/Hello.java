import grace.Grace;
import grace.Phase;
import java.time.Duration;

public class Hello {
    public static void main(String[] args) {
        Grace.registerHook("cache", Phase.FLUSH, () -> System.out.println("saved the cache"));
        while (Grace.keepRunning()) {
            System.out.println("working; press Ctrl+C");
            Grace.sleep(Duration.ofSeconds(1));
        }
        System.exit(Grace.await());
    }
}
