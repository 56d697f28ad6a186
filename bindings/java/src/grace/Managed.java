package grace;

import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;

/** The things that grace looks after, for the process or for one test scope. */
final class Managed {
    private static final int FIRST_SWEEP = 64;
    private static volatile Managed current = new Managed();

    final Connections connections = new Connections();
    final Feeders feeders = new Feeders();
    private final Map<Object, Charge> charges = new IdentityHashMap<>();
    /** Apart, because a queue that is consumed may also be managed. */
    private final Map<Object, Charge> audits = new IdentityHashMap<>();
    private int sweepAt = FIRST_SWEEP;

    /** One such thing, as the step that winds it up. */
    abstract static class Charge extends Step {
        /** Registers it, in its usual place if the phase is null. */
        abstract void enlist(Integer phase);

        void discharge() {
            unregister(Native.POLL);
        }

        /** Whether it is over already, and can be forgotten. */
        boolean isFinished() {
            return false;
        }

        static String nameOf(Object thing) {
            String name = thing.getClass().getName();
            return name.substring(name.lastIndexOf('.') + 1);
        }
    }

    static Managed current() {
        return current;
    }

    static Managed replace(Managed next) {
        Managed previous = current;
        current = next;
        return previous;
    }

    static <T> T manage(T thing, Integer phase, Consumer<List<Runnable>> onLeftover) {
        Objects.requireNonNull(thing, "the object to manage");
        current.add(thing, chargeFor(thing, onLeftover), phase);
        return thing;
    }

    private static Charge chargeFor(Object thing, Consumer<List<Runnable>> onLeftover) {
        if (thing instanceof ExecutorService pool) {
            return new Pool(pool, onLeftover);
        } else if (thing instanceof Thread thread) {
            return new Join(thread);
        } else if (thing instanceof Process process) {
            return new Child(process.toHandle(), process);
        } else if (thing instanceof ProcessHandle process) {
            return new Child(process, null);
        }
        // By name, because a trimmed runtime may lack the module.
        for (Class<?> type = thing.getClass(); type != null; type = type.getSuperclass()) {
            if (type.getName().equals("com.sun.net.httpserver.HttpServer")) {
                return HttpDrain.of(thing);
            }
        }
        return new Closing(thing);
    }

    /** Managing something again replaces what was said before, so it is still wound up once. */
    private synchronized void add(Object thing, Charge charge, Integer phase) {
        sweepIfGrown();
        charge.enlist(phase);
        Charge earlier = charges.put(thing, charge);
        if (earlier != null) {
            forget(earlier);
        }
        if (charge instanceof Pool pool) {
            feeders.add(pool);
        }
    }

    /** The audit that the queue has, which is this one if it had none. */
    synchronized Charge audit(Object queue, Charge fresh) {
        if (!audits.containsKey(queue)) {
            sweepIfGrown();
            fresh.enlist(null);
            audits.put(queue, fresh);
        }
        return audits.get(queue);
    }

    synchronized Charge get(Object thing) {
        return charges.get(thing);
    }

    /** A program may manage a thread or a process for every job that it ever does. */
    private void sweepIfGrown() {
        if (charges.size() + audits.size() >= sweepAt) {
            sweep(charges);
            sweep(audits);
            sweepAt = Math.max(FIRST_SWEEP, 2 * (charges.size() + audits.size()));
        }
    }

    private void sweep(Map<Object, Charge> table) {
        for (Iterator<Charge> rest = table.values().iterator(); rest.hasNext(); ) {
            Charge charge = rest.next();
            if (charge.isFinished()) {
                rest.remove();
                forget(charge);
            }
        }
    }

    private void forget(Charge charge) {
        charge.discharge();
        if (charge instanceof Pool pool) {
            feeders.remove(pool);
        }
    }
}
