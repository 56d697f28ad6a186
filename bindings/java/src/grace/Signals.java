package grace;

/** Handlers set with {@code sun.misc.Signal}, which hide behind the same native one as the JVM's. */
final class Signals {
    private Signals() {}

    /** Comes before every call that takes the signals back. */
    static void declareHandlers() {
        try {
            for (int signal : Internals.signalsOfTheProgram()) {
                Native.assignRole(signal, Native.PROGRAM_ROLE);
                MainThread.awaitEnd();
            }
        } catch (OutOfMemoryError full) {
            // Such a handler needs a new thread, so it could not run anyway.
        }
    }

    static boolean isHandlerThread() {
        String name = Thread.currentThread().getName();
        return name.startsWith("SIG") && name.endsWith(" handler");
    }
}
