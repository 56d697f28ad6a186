package grace;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Collection;
import java.util.StringJoiner;

/** Exceptions and stacks as the text of warnings and reports. */
final class Stacks {
    private static final int MAX_THREADS = 20;

    private Stacks() {}

    /** Passes a hook's exception to the core, with its causes. */
    static void explain(Throwable failure) {
        try {
            String error = failure.toString();
            StringWriter trace = new StringWriter();
            failure.printStackTrace(new PrintWriter(trace));
            String stack = trace.toString();
            stack = stack.startsWith(error) ? stack.substring(error.length()) : stack;
            Native.explain(error, stack.replace("\n\t", "\n").replace('\t', ' ').strip());
        } catch (Throwable unprintable) {
            Native.explain(failure.getClass().getName(), null);
        }
    }

    static String frames(StackTraceElement[] frames) {
        StringJoiner lines = new StringJoiner("\n");
        for (StackTraceElement frame : frames) {
            // From here down, it is how grace came to run the hook.
            if (frame.getClassName().equals(Step.class.getName())) {
                break;
            }
            lines.add("at " + frame);
        }
        return lines.toString();
    }

    static String of(Thread thread) {
        String name = thread.getName().isEmpty() ? thread.toString() : thread.getName();
        String frames = frames(thread.getStackTrace());
        String state = frames.isEmpty() ? " has ended" : ":\n  " + frames.replace("\n", "\n  ");
        return "Java thread \"" + name + "\"" + state;
    }

    static String of(Collection<Thread> threads) {
        StringJoiner lines = new StringJoiner("\n");
        int named = 0;
        for (Thread thread : threads) {
            if (named++ == MAX_THREADS) {
                return lines.add("and " + (threads.size() - MAX_THREADS) + " more threads").toString();
            }
            lines.add(of(thread));
        }
        return lines.toString();
    }
}
