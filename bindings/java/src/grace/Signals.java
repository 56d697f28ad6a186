package grace;

/** Handlers set with {@code sun.misc.Signal}, which hide behind the same native one as the JVM's. */
final class Signals {
    private Signals() {}

    /** Comes before every call that takes the signals back. */
    static void declareHandlers() {
        for (int signal : Internals.signalsOfTheProgram()) {
            Native.assignRole(signal, Native.PROGRAM_ROLE);
            MainThread.awaitEnd();
        }
    }

    static boolean isHandlerThread() {
        String name = Thread.currentThread().getName();
        return name.startsWith("SIG") && name.endsWith(" handler");
    }
}
