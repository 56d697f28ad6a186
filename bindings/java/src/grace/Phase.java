package grace;

/**
 * The phases of a stop, which run in rising order.
 *
 * <p>Any integer from 100 to 699 is a phase: {@code FLUSH + 10} runs after {@code FLUSH}, and shares
 * its time. Hooks with the same value run one at a time, the last registered first.
 */
public final class Phase {
    /** Fail readiness checks and leave service discovery. The program is still serving. */
    public static final int ANNOUNCE = 100;
    /** Stop taking new work. In-flight work finishes between this phase and the next. */
    public static final int STOP = 200;
    /** Empty pools and close connections. */
    public static final int DRAIN = 300;
    /** Save queues and caches. It is the default. */
    public static final int FLUSH = 400;
    /** Release locks and close databases. */
    public static final int CLOSE = 500;
    /** Flush logs and telemetry. */
    public static final int LOGS = 600;

    private Phase() {}
}
