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
    /** The JVM's exit has to find it after the thread has ended. */
    private static volatile Ledger ofMain;

    static {
        Binding.start();
    }

    private final Thread thread = Thread.currentThread();
    /** Begins less ends on the thread itself, which alone writes it. */
    private long balance;
    private volatile long endedElsewhere;
    private boolean isWrittenOff;
    /** The connection that the thread last accepted or waited on. */
    private Channel connection;
    /** It waited on it, and so has not just handed it on. */
    private boolean servesConnection;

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
        if (MainThread.isCurrent()) {
            ofMain = ledger;
        }
        return ledger;
    }

    void noteBegin() {
        balance++;
    }

    /** False if the core has been told of this end already. */
    boolean noteEnd() {
        if (Thread.currentThread() == thread) {
            balance--;
            return !isWrittenOff;
        }
        synchronized (this) {
            endedElsewhere++;
            return !isWrittenOff;
        }
    }

    void noteConnection(Channel latest, boolean servesIt) {
        connection = latest;
        servesConnection = servesIt;
    }

    boolean isBusy() {
        return balance > endedElsewhere || connection != null && connection.isOpen();
    }

    /**
     * Ends the work that the exiting thread, or a main thread that has ended, never will. False if some
     * is left that may or may not have been handed on.
     */
    static boolean settle() {
        Ledger main = ofMain;
        boolean isSettled = main == null || main.thread.isAlive() || main.writeOff();
        isSettled &= current().writeOff();
        // Hooks that run on this thread start afresh.
        CURRENT.remove();
        return isSettled && !Managed.current().connections.sweep();
    }

    private synchronized boolean writeOff() {
        if (servesConnection) {
            Managed.current().connections.writeOff(connection);
        }
        boolean handsWorkOn = endedElsewhere > 0;
        for (; !handsWorkOn && balance > 0; balance--) {
            isWrittenOff = true;
            Native.workEnd();
        }
        return balance <= endedElsewhere;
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
