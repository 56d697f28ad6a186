package grace;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The managed pools and the consumers: what may still hand work on once the requests are over. */
final class Feeders {
    private final Set<Pool> pools = ConcurrentHashMap.newKeySet();
    private final Set<Thread> consumers = ConcurrentHashMap.newKeySet();

    void add(Pool pool) {
        pools.add(pool);
    }

    void remove(Pool pool) {
        pools.remove(pool);
    }

    void addConsumer() {
        consumers.add(Thread.currentThread());
    }

    void removeConsumer() {
        consumers.remove(Thread.currentThread());
    }

    void noteItems() {
        for (Pool pool : pools) {
            pool.activity.forgetAwaitedKinds();
        }
    }

    boolean isInPool() {
        for (Pool pool : pools) {
            if (pool.runsCurrentThread()) {
                return true;
            }
        }
        return false;
    }

    boolean includeCurrentThread() {
        return consumers.contains(Thread.currentThread()) || isInPool();
    }

    boolean hasBusyPool(Pool except) {
        for (Pool pool : pools) {
            if (pool != except && pool.isBusy(consumers)) {
                return true;
            }
        }
        return false;
    }

    /** It looks twice, since a task can move to a pool that has just been looked at. */
    boolean areActive(Pool except) {
        return !consumers.isEmpty() || hasBusyPool(except) || hasBusyPool(except);
    }
}
