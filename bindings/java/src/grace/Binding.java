package grace;

/** Java's attachment to the core. It is made by the first call that needs the signals. */
final class Binding {
    static final int ID = (int) Native.check(Native.attach());

    static {
        Reserve.keep();
        boolean isInTime = Exit.intercept();
        if (isInTime) {
            MainThread.follow();
            Signals.declareHandlers();
        }
        // If this fails, so does the call that needs it, with the reason.
        Native.init();
        if (!isInTime) {
            // Hooks are refused from now on, since the JVM would not wait for them.
            Native.await(Native.EXITING | Native.NORMAL_END, 0);
            Native.retire(ID, false);
            Reserve.dismiss();
        }
    }

    private Binding() {}

    /** Makes sure that the class has been initialised. */
    static void start() {}

    static void enter(int event, long token) {
        Reserve.release();
        switch (event) {
            case Native.RUN -> Step.runFrom(token);
            case Native.CANCEL -> Step.cancel(token);
            case Native.DESCRIBE_HOOK -> Native.explain(null, Step.describe(token));
            case Native.DESCRIBE_WORK -> Native.explain(null, Ledger.describeBusyThreads());
            case Native.DESCRIBE_MAIN -> Native.explain(null, MainThread.describe());
            case Native.END -> Exit.end((int) token);
            default -> {}
        }
    }
}
