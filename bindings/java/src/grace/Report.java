package grace;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.NoSuchElementException;

/**
 * What happened during the stop of a {@link TestScope}.
 *
 * @param cause {@code SIGTERM}, or {@code shutdown}
 * @param status what the process would have exited with
 * @param duration how long the stop took
 * @param unfinishedWork work that was still open when its time ran out
 * @param steps in the order they started
 * @param json the whole report, as {@code GRACE_REPORT} receives it and {@code grace report} draws it
 */
public record Report(
        String cause, int status, Duration duration, long unfinishedWork, List<Step> steps, String json) {

    /** How a step went. */
    public enum Outcome {
        /** It ended well, in time. */
        OK,
        /** It threw, or dropped work. */
        FAILED,
        /** It ran past its time. */
        TIMED_OUT,
        /** Its language's runtime was gone. */
        SKIPPED
    }

    /**
     * A hook, or something else that the stop waited for.
     *
     * @param name the hook's name
     * @param phase its {@link Phase}
     * @param start when it started, counted from the cause
     * @param duration how long it ran
     * @param outcome how it went
     * @param error why it failed, or null
     * @param stack where it failed or was stuck, or null
     */
    public record Step(String name, int phase, Duration start, Duration duration, Outcome outcome,
            String error, String stack) {}

    /** The names of the steps, in order. */
    public List<String> names() {
        return steps.stream().map(Step::name).toList();
    }

    /**
     * The first step with this name.
     *
     * @throws NoSuchElementException if there is none
     */
    public Step step(String name) {
        return steps.stream().filter(step -> step.name.equals(name)).findFirst()
                .orElseThrow(() -> new NoSuchElementException("no step \"" + name + "\" in " + names()));
    }

    /** Reads what {@code report.rs} lays out. */
    static Report of(String[] fields) {
        List<Step> steps = new ArrayList<>();
        for (int at = 5; at < fields.length; at += 7) {
            Outcome outcome = Outcome.valueOf(fields[at + 4].toUpperCase(Locale.ROOT));
            steps.add(new Step(fields[at], Integer.parseInt(fields[at + 1]), millis(fields[at + 2]),
                    millis(fields[at + 3]), outcome, fields[at + 5], fields[at + 6]));
        }
        return new Report(fields[1], Integer.parseInt(fields[2]), millis(fields[3]),
                Long.parseLong(fields[4]), List.copyOf(steps), fields[0]);
    }

    private static Duration millis(String number) {
        return Duration.ofNanos(Math.round(Double.parseDouble(number) * 1e6));
    }
}
