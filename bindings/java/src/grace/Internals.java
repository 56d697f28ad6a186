package grace;

import java.io.IOException;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** Access to private parts of the JDK, and the ones that concern its exit and its signals. */
final class Internals {
    /** The JVM is being destroyed, with no call of {@code System.exit}. */
    static final int NO_EXIT = -1;
    static final int UNKNOWN_STATUS = -2;

    private Internals() {}

    static Runnable[] shutdownSlots() {
        return (Runnable[]) Native.staticField("java/lang/Shutdown", "hooks", "[Ljava/lang/Runnable;");
    }

    /** Those of SIGHUP, SIGINT and SIGTERM whose Java handler is not the JVM's own. */
    static List<Integer> signalsOfTheProgram() {
        List<Integer> signals = new ArrayList<>();
        try {
            Object table = Native.staticField("jdk/internal/misc/Signal", "handlers", "Ljava/util/Hashtable;");
            synchronized (table) {
                for (Map.Entry<?, ?> entry : ((Map<?, ?>) table).entrySet()) {
                    // A signal's hash code is its number.
                    int signal = entry.getKey().hashCode();
                    boolean isJvms = entry.getValue().getClass().getName().startsWith("java.lang.Terminator");
                    if (!isJvms && (signal == 1 || signal == 2 || signal == 15)) {
                        signals.add(signal);
                    }
                }
            }
        } catch (LinkageError otherJvm) {
            signals.clear();
        }
        return signals;
    }

    /** The argument of the {@code System.exit} that this thread is in. Only its stack has it. */
    static int exitStatus() {
        try {
            Class<?> live = type("java.lang.LiveStackFrame");
            StackWalker walker = (StackWalker) call(method(live, "getStackWalker"), null);
            StackWalker.StackFrame exit = walker.walk(new ExitFinder());
            if (exit == null || !exit.getMethodName().equals("exit")) {
                return exit == null ? UNKNOWN_STATUS : NO_EXIT;
            }
            Object slot = ((Object[]) call(method(live, "getLocals"), exit))[0];
            return (int) ((Long) call(method(slot.getClass(), "longValue"), slot) & 0xff);
        } catch (RuntimeException | VirtualMachineError | LinkageError unreadable) {
            return UNKNOWN_STATUS;
        }
    }

    private static final class ExitFinder
            implements Function<Stream<StackWalker.StackFrame>, StackWalker.StackFrame> {
        @Override
        public StackWalker.StackFrame apply(Stream<StackWalker.StackFrame> frames) {
            for (var rest = frames.iterator(); rest.hasNext(); ) {
                StackWalker.StackFrame frame = rest.next();
                if (frame.getClassName().equals("java.lang.Shutdown")
                        && !frame.getMethodName().equals("runHooks")) {
                    return frame;
                }
            }
            return null;
        }
    }

    static Class<?> type(String name) {
        try {
            return Class.forName(name);
        } catch (ClassNotFoundException missing) {
            throw unsupported(missing);
        }
    }

    static Field field(Class<?> type, String name) {
        try {
            return unlocked(type.getDeclaredField(name));
        } catch (NoSuchFieldException missing) {
            throw unsupported(missing);
        }
    }

    static Method method(Class<?> type, String name, Class<?>... parameters) {
        try {
            return unlocked(type.getDeclaredMethod(name, parameters));
        } catch (NoSuchMethodException missing) {
            throw unsupported(missing);
        }
    }

    static Constructor<?> constructor(Class<?> type, Class<?>... parameters) {
        try {
            return unlocked(type.getDeclaredConstructor(parameters));
        } catch (NoSuchMethodException missing) {
            throw unsupported(missing);
        }
    }

    static Object get(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException refused) {
            throw unsupported(refused);
        }
    }

    static void set(Field field, Object owner, Object value) {
        try {
            field.set(owner, value);
        } catch (IllegalAccessException refused) {
            throw unsupported(refused);
        }
    }

    static Object call(Method method, Object owner, Object... arguments) {
        try {
            return callIo(method, owner, arguments);
        } catch (IOException undeclared) {
            throw unsupported(undeclared);
        }
    }

    /** Calls a method, or with a null owner a constructor. */
    static Object callIo(AccessibleObject code, Object owner, Object... arguments) throws IOException {
        try {
            return code instanceof Method method
                    ? method.invoke(owner, arguments)
                    : ((Constructor<?>) code).newInstance(arguments);
        } catch (InvocationTargetException wrapped) {
            if (wrapped.getCause() instanceof IOException failure) {
                throw failure;
            } else if (wrapped.getCause() instanceof Error failure) {
                throw failure;
            }
            throw wrapped.getCause() instanceof RuntimeException failure ? failure : unsupported(wrapped);
        } catch (ReflectiveOperationException refused) {
            throw unsupported(refused);
        }
    }

    private static <T extends AccessibleObject> T unlocked(T member) {
        Native.unlock(member);
        return member;
    }

    private static UnsupportedOperationException unsupported(Exception cause) {
        return new UnsupportedOperationException(
                "grace does not know the inside of Java " + Runtime.version() + ": " + cause, cause);
    }
}
