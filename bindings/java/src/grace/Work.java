package grace;

/** Accepted work. The stop does not go on to DRAIN while it is open and there is time. */
public final class Work implements AutoCloseable {
    private Ledger ledger;

    private Work(Ledger ledger) {
        this.ledger = ledger;
        ledger.noteBegin();
    }

    static Work begin() {
        Ledger ledger = Ledger.current();
        return Native.workBegin() ? new Work(ledger) : beginAfterStop(ledger);
    }

    private static Work beginAfterStop(Ledger ledger) {
        MainThread.introduce();
        boolean follows = ledger.isBusy() || Managed.current().feeders.isInPool();
        return admitted(ledger, follows ? Native.workContinue() : Native.workRefused());
    }

    static Work carryOn() {
        Work work = tryCarryOn(Ledger.current());
        return work != null ? work : admitted(null, false);
    }

    /** Null from FLUSH on. */
    static Work tryCarryOn(Ledger ledger) {
        return Native.workBegin() || Native.workContinue() ? new Work(ledger) : null;
    }

    private static Work admitted(Ledger ledger, boolean isAdmitted) {
        if (!isAdmitted) {
            throw new ShuttingDownException("the process is stopping, and takes no more work");
        }
        return new Work(ledger);
    }

    /** Ends the work. Any one thread may do so, and closing it again does nothing. */
    @Override
    public void close() {
        Ledger own = ledger;
        ledger = null;
        if (own != null && own.noteEnd()) {
            Native.workEnd();
        }
    }
}
