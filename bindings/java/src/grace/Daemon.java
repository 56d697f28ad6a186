package grace;

/** A thread of grace's. It holds nothing of its maker's, and keeps no JVM alive. */
abstract class Daemon extends Thread {
    Daemon(String name) {
        super(null, null, name, 0, false);
        setDaemon(true);
        setContextClassLoader(null);
    }

    /** It is begun again if somebody interrupts every thread of a group. */
    abstract void work() throws InterruptedException;

    @Override
    public final void run() {
        while (true) {
            try {
                work();
                return;
            } catch (InterruptedException notForUs) {
                continue;
            }
        }
    }
}
