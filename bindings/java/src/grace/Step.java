package grace;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** Anything that is registered with the core: a user's hook, or a part of managing something. */
abstract class Step {
    /** The steps that have not ended, by token. */
    private static final Map<Long, Step> LIVE = new ConcurrentHashMap<>();
    private static final AtomicLong LATEST_TOKEN = new AtomicLong();

    private final Long token = LATEST_TOKEN.incrementAndGet();
    /** A worker has none of its own, and libraries find their parts through it. */
    private final ClassLoader contextLoader = Thread.currentThread().getContextClassLoader();
    private long id;
    private volatile Thread thread;

    /** Returns {@code Native.OK}, or what {@link #report} returned. */
    abstract int run() throws Throwable;

    /** Time is short. It comes on another thread, possibly just before or after {@link #run}. */
    void cancel() {}

    /** Where it is stuck, or null. */
    String describe() {
        Thread running = thread;
        return running == null ? null : Stacks.frames(running.getStackTrace());
    }

    static int report(int outcome, String error) {
        Native.explain(error, null);
        return outcome;
    }

    /** Returns the core's error code, or a positive number. */
    final long tryRegister(String name, int phase, int flags, long timeoutMs) {
        int binding = Binding.ID;
        LIVE.put(token, this);
        id = Native.register(binding, token, name, phase, flags, timeoutMs);
        if (id < 0) {
            LIVE.remove(token);
        }
        return id;
    }

    final Step register(String name, int phase, int flags) {
        Native.check(tryRegister(name, phase, flags, 0));
        return this;
    }

    /** Returns the core's error code, or 0. With {@code Native.POLL} it does not wait. */
    final int unregister(int flags) {
        int code = id > 0 && LIVE.containsKey(token) ? Native.unregister(id, flags) : 0;
        if (code != 0 && code != Native.E_UNKNOWN_HOOK) {
            return code;
        }
        LIVE.remove(token);
        return 0;
    }

    static long latestToken() {
        return LATEST_TOKEN.get();
    }

    /** Takes out the steps of a test scope. */
    static List<Step> removeAfter(long token) {
        List<Step> later = LIVE.values().stream().filter(step -> step.token > token).toList();
        later.forEach(step -> LIVE.remove(step.token));
        return later;
    }

    static boolean isRunningHere() {
        for (Step step : LIVE.values()) {
            if (step.thread == Thread.currentThread()) {
                return true;
            }
        }
        return false;
    }

    /** Runs the step, and then the others that the core has for this thread. */
    static void runFrom(long first) {
        Thread thread = Thread.currentThread();
        ClassLoader ownLoader = thread.getContextClassLoader();
        boolean wasInterrupted = Thread.interrupted();
        try {
            for (long token = first; token != 0; ) {
                Step step = LIVE.get(token);
                token = Native.next(step == null ? Native.OK : step.runOn(thread));
            }
        } finally {
            thread.setContextClassLoader(ownLoader);
            if (wasInterrupted) {
                thread.interrupt();
            }
        }
    }

    private int runOn(Thread current) {
        thread = current;
        try {
            current.setContextClassLoader(contextLoader);
            return run();
        } catch (Throwable failure) {
            Stacks.explain(failure);
            return Native.FAILED;
        } finally {
            // One hook's interrupt must not fail the next.
            Thread.interrupted();
            thread = null;
            LIVE.remove(token);
        }
    }

    static void cancel(long token) {
        Step step = LIVE.get(token);
        if (step != null) {
            Thread.currentThread().setContextClassLoader(step.contextLoader);
            step.cancel();
        }
    }

    static String describe(long token) {
        Step step = LIVE.get(token);
        return step == null ? null : step.describe();
    }
}
