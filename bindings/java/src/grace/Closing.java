package grace;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.channels.Channel;
import java.util.List;

/** Anything else that is managed: it is closed, shut down or stopped. */
final class Closing extends Managed.Charge {
    private final Object thing;
    /** Null for an {@code AutoCloseable}. */
    private final Method closer;

    Closing(Object thing) {
        this.thing = thing;
        closer = thing instanceof AutoCloseable ? null : closerOf(thing.getClass());
    }

    private static Method closerOf(Class<?> type) {
        for (String name : List.of("close", "shutdown", "stop")) {
            try {
                Method method = type.getMethod(name);
                // The method is public, but its class need not be.
                Native.unlock(method);
                return method;
            } catch (NoSuchMethodException tryTheNext) {
                continue;
            }
        }
        throw new IllegalArgumentException("cannot manage a " + type.getName()
                + ": it has no close(), shutdown() or stop(); register a hook for it");
    }

    @Override
    void enlist(Integer phase) {
        register(nameOf(thing), phase == null ? Phase.CLOSE : phase, 0);
    }

    @Override
    int run() throws Throwable {
        if (closer == null) {
            ((AutoCloseable) thing).close();
            return Native.OK;
        }
        try {
            closer.invoke(thing);
            return Native.OK;
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }

    @Override
    boolean isFinished() {
        return thing instanceof Channel channel && !channel.isOpen();
    }
}
