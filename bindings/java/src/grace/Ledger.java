package grace;

import java.nio.channels.Channel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/** The work that one Java thread has open. The core counts by native thread, which is not the same. */
final class Ledger {
    private static final ThreadLocal<Ledger> CURRENT = new ThreadLocal<>();
    private static final Set<Ledger> ALL = Collections.newSetFromMap(new WeakHashMap<>());

    static {
        Binding.start();
    }

    private final Thread thread = Thread.currentThread();
    /** Begins less ends on the thread itself, which alone writes it. */
    private long balance;
    private volatile long endedElsewhere;
    private boolean isWrittenOff;
    /** The connection that the thread was last seen to serve. */
    Channel connection;

    static Ledger current() {
        Ledger ledger = CURRENT.get();
        return ledger != null ? ledger : open();
    }

    private static Ledger open() {
        Ledger ledger = new Ledger();
        synchronized (ALL) {
            ALL.add(ledger);
        }
        CURRENT.set(ledger);
        return ledger;
    }

    void noteBegin() {
        balance++;
    }

    /** False if the core has been told of this end already. */
    boolean noteEnd() {
        if (Thread.currentThread() == thread) {
            balance--;
            return true;
        }
        synchronized (this) {
            endedElsewhere++;
            return !isWrittenOff;
        }
    }

    boolean isBusy() {
        return balance > endedElsewhere || connection != null && connection.isOpen();
    }

    /** The thread is exiting, and will never end its work. */
    synchronized void writeOff() {
        for (; balance > endedElsewhere; balance--) {
            isWrittenOff = true;
            Native.workEnd();
        }
        if (connection != null) {
            Connections.writeOff(connection);
        }
    }

    static String describeBusyThreads() {
        List<Thread> busy = new ArrayList<>();
        synchronized (ALL) {
            for (Ledger ledger : ALL) {
                if (ledger.isBusy()) {
                    busy.add(ledger.thread);
                }
            }
        }
        return Stacks.of(busy);
    }
}
