package grace;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;

/** Finds out whether another thread is blocked until the calling one has finished. */
final class Joiners {
    private static final String PACKAGE = "java.util.concurrent.";

    private Joiners() {}

    /** Whether it is joining this thread, waiting for this task's future, or for this pool to end. */
    static boolean includes(Thread other) {
        Thread.State state = other.getState();
        if (state != Thread.State.WAITING && state != Thread.State.TIMED_WAITING) {
            return false;
        }
        Thread self = Thread.currentThread();
        Object blocker = LockSupport.getBlocker(other);
        if (blocker == null) {
            // A joiner waits on the thread's monitor, and goes back to waiting after this.
            synchronized (self) {
                self.notifyAll();
                return other.getState() == Thread.State.BLOCKED;
            }
        }
        if (blocker instanceof FutureTask) {
            return read(FutureTask.class, "runner", blocker) == self;
        }
        boolean isVirtual = self.getClass().getName().equals("java.lang.VirtualThread");
        return isVirtual && signals(read(self.getClass(), "termination", self), blocker)
                || signals(endOfPool(self), blocker);
    }

    private static boolean signals(Object end, Object blocker) {
        return blocker == (end instanceof CountDownLatch ? read(CountDownLatch.class, "sync", end) : end);
    }

    /** What {@code awaitTermination} waits on, or null outside the JDK's pools. */
    private static Object endOfPool(Thread self) {
        if (ForkJoinTask.inForkJoinPool()) {
            return read(Internals.type(PACKAGE + "ForkJoinPool"), "termination", ForkJoinTask.getPool());
        }
        Object task;
        if (Runtime.version().feature() < 19) {
            task = read(Thread.class, "target", self);
        } else {
            Object container = read(Thread.class, "container", self);
            if (is(container, "ThreadPerTaskExecutor")) {
                return read(container.getClass(), "terminationSignal", container);
            }
            Object holder = read(Thread.class, "holder", self);
            task = holder == null ? null : read(holder.getClass(), "task", holder);
        }
        return is(task, "ThreadPoolExecutor$Worker")
                ? read(ThreadPoolExecutor.class, "termination", read(task.getClass(), "this$0", task))
                : null;
    }

    private static boolean is(Object thing, String type) {
        return thing != null && thing.getClass().getName().equals(PACKAGE + type);
    }

    private static Object read(Class<?> type, String field, Object owner) {
        return Internals.get(Internals.field(type, field), owner);
    }
}
