package grace;

import java.nio.channels.Channel;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Set;

/**
 * Accepted connections, each of which is work until it is closed.
 *
 * <p>They are the JDK's own channels, so that selectors take them, and those do not announce their
 * closing. They are looked at instead: now and then on an accept, and closely once STOP has begun.
 */
final class Connections extends Step {
    private static final int FIRST_SWEEP = 16;

    private final Set<Channel> open = new HashSet<>();
    private int sweepAt = FIRST_SWEEP;
    private boolean isEnlisted;
    private boolean isWatched;

    /** Takes over the work that the core began for it. */
    synchronized void add(Channel connection) {
        if (!isEnlisted) {
            isEnlisted = true;
            // It is refused only when STOP has begun.
            tryRegister("connections", Native.STOP_BEGINS, Native.AT_MOMENT | Native.QUIET, 0);
        }
        if (open.size() >= sweepAt) {
            sweep();
        }
        open.add(connection);
        if (Gate.has(Native.STOPPED)) {
            run();
        }
    }

    synchronized boolean has(Channel connection) {
        return open.contains(connection);
    }

    synchronized void writeOff(Channel connection) {
        if (open.remove(connection)) {
            Native.workEnd();
        }
    }

    /** True if any is still open. */
    synchronized boolean sweep() {
        for (Iterator<Channel> rest = open.iterator(); rest.hasNext(); ) {
            if (!rest.next().isOpen()) {
                rest.remove();
                Native.workEnd();
            }
        }
        sweepAt = Math.max(FIRST_SWEEP, 2 * open.size());
        return !open.isEmpty();
    }

    @Override
    synchronized int run() {
        if (!isWatched && sweep()) {
            isWatched = true;
            new Daemon("grace-connections") {
                @Override
                void work() throws InterruptedException {
                    for (long pauseMs; (pauseMs = look()) > 0; ) {
                        Thread.sleep(pauseMs);
                    }
                }
            }.start();
        }
        return Native.OK;
    }

    /** How long to pause before the next look, or 0 if none is needed. */
    private synchronized long look() {
        isWatched = Managed.current().connections == this && sweep();
        return isWatched ? 1 + open.size() / 1000 : 0;
    }
}
