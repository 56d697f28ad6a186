package grace;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** One call of {@link Grace#consume}. */
final class QueueConsumer<T, E extends Exception> extends Gate.Alarm {
    private final BlockingQueue<? extends T> queue;
    private final ItemHandler<? super T, E> handler;
    private final Ledger ledger = Ledger.current();
    private final Feeders feeders = Managed.current().feeders;
    /** The thread may be interrupted only while it waits for an item, never in the handler. */
    private boolean isWaiting;
    private boolean wasWoken;

    QueueConsumer(BlockingQueue<? extends T> queue, ItemHandler<? super T, E> handler) {
        this.queue = queue;
        this.handler = handler;
    }

    void consume() throws E {
        Grace.watch();
        Audit audit = Audit.join(queue);
        try {
            long id = Native.check(Native.consumerOpen());
            try (this) {
                feeders.addConsumer();
                set();
                untilStop();
                untilDrained(id);
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            } finally {
                feeders.removeConsumer();
                Native.consumerClose(id);
            }
        } finally {
            audit.leave();
        }
    }

    private void untilStop() throws E, InterruptedException {
        while (!isDue()) {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            T item = queue.poll();
            handle(item != null ? item : take(), false);
        }
    }

    /** Null if STOP began first. */
    private T take() throws InterruptedException {
        synchronized (this) {
            if (isDue()) {
                return null;
            }
            isWaiting = true;
        }
        try {
            return queue.take();
        } catch (InterruptedException interrupted) {
            if (stopWaiting()) {
                return null;
            }
            throw interrupted;
        } finally {
            stopWaiting();
        }
    }

    /** True if the interrupt was grace's own, which it clears. */
    private synchronized boolean stopWaiting() {
        isWaiting = false;
        if (wasWoken) {
            Thread.interrupted();
        }
        return wasWoken;
    }

    @Override
    synchronized void wake() {
        if (isWaiting) {
            wasWoken = true;
            sleeper.interrupt();
        }
    }

    private void untilDrained(long id) throws E, InterruptedException {
        // The core refuses once the consumers are done, or their time is.
        for (long pauseMs = 0; pauseMs >= 0 && isDraining(); ) {
            T item = queue.poll(pauseMs, TimeUnit.MILLISECONDS);
            if (item == null) {
                pauseMs = Native.consumerIdle(id, circumstances());
            } else {
                handle(item, true);
                feeders.noteItems();
                pauseMs = 0;
            }
        }
    }

    private int circumstances() {
        return (Join.awaitsCurrentThread() ? Native.ON_MANAGED_THREAD : 0)
                | (MainThread.dependsOnCurrent() ? Native.ON_MAIN : 0)
                | (feeders.hasBusyPool(null) ? Native.POOL_IS_BUSY : 0);
    }

    /**
     * An item that has left the queue is handled, even if the gate has just closed. After STOP each end
     * of work wakes the core, so the items behind it are then part of the same work.
     */
    @SuppressWarnings("try")
    private void handle(T first, boolean withTheRest) throws E {
        if (first == null) {
            return;
        }
        try (Work work = Work.tryCarryOn(ledger)) {
            for (T item = first; item != null; item = withTheRest && isDraining() ? queue.poll() : null) {
                handler.handle(item);
            }
        }
    }

    private boolean isDraining() {
        return Gate.has(Native.STOPPED) && !Gate.has(Native.SEALED) && !sleeper.isInterrupted();
    }

    /** Fails the stop if the queue still has items after the last phase. */
    private static final class Audit extends Managed.Charge {
        private final BlockingQueue<?> queue;
        private final AtomicInteger consumers = new AtomicInteger();

        private Audit(BlockingQueue<?> queue) {
            this.queue = queue;
        }

        static Audit join(BlockingQueue<?> queue) {
            Managed managed = Managed.current();
            synchronized (managed) {
                Audit audit = (Audit) managed.audit(queue, new Audit(queue));
                audit.consumers.incrementAndGet();
                return audit;
            }
        }

        void leave() {
            consumers.decrementAndGet();
        }

        @Override
        void enlist(Integer phase) {
            register(nameOf(queue), Native.AUDIT, Native.AT_MOMENT | Native.QUIET);
        }

        @Override
        int run() {
            int left = queue.size();
            String items = left == 1 ? " queued item was" : " queued items were";
            return left == 0 ? Native.OK : report(Native.FAILED, left + items + " dropped");
        }

        @Override
        boolean isFinished() {
            return consumers.get() == 0 && queue.isEmpty();
        }
    }
}
