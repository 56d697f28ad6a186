package grace;

import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Durations as the core takes them. */
final class Durations {
    private Durations() {}

    /** Rounded up, so that a short time does not become none. */
    static long millis(Duration duration, String what) {
        if (duration.isNegative()) {
            throw new IllegalArgumentException(what + " cannot be negative: " + duration);
        }
        return -Math.floorDiv(-TimeUnit.NANOSECONDS.convert(duration), 1_000_000);
    }
}
