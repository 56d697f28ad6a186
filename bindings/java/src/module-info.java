/**
 * Graceful shutdown: one signal handler, one deadline and one order of cleanup, shared with any C
 * and Python code in the process. Start at {@link grace.Grace}.
 */
module grace {
    requires static transitive jdk.httpserver;

    exports grace;
}
