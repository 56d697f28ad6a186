package grace;

/** The code of a hook. */
@FunctionalInterface
public interface Task {
    /**
     * Does the cleanup.
     *
     * @throws Exception to fail the hook. The others still run, and the exit status shows it.
     */
    void run() throws Exception;
}
