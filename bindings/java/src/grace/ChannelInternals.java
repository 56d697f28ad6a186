package grace;

import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.net.ProtocolFamily;
import java.net.SocketAddress;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SelectableChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.concurrent.locks.Lock;

/** Between descriptors and the JDK's channels, for which it has no public way. */
final class ChannelInternals {
    private static final int POLLIN = 1;
    private static final Class<?> SELECTABLE = Internals.type("sun.nio.ch.SelChImpl");
    private static final Class<?> LISTENER = Internals.type("sun.nio.ch.ServerSocketChannelImpl");
    private static final Class<?> CONNECTION = Internals.type("sun.nio.ch.SocketChannelImpl");
    private static final Method NUMBER = Internals.method(SELECTABLE, "getFDVal");
    private static final Method PARK = Internals.method(SELECTABLE, "park", int.class, long.class);
    private static final Method PEER =
            Internals.method(Internals.type("sun.nio.ch.Net"), "remoteAddress", FileDescriptor.class);
    private static final Method CLOSE = Internals.method(FileDescriptor.class, "close");
    private static final Constructor<?> DESCRIPTOR = Internals.constructor(FileDescriptor.class, int.class);
    private static final Constructor<?> NEW_LISTENER = Internals.constructor(
            LISTENER, SelectorProvider.class, ProtocolFamily.class, FileDescriptor.class, boolean.class);
    private static final Constructor<?> NEW_CONNECTION = Internals.constructor(
            CONNECTION, SelectorProvider.class, ProtocolFamily.class, FileDescriptor.class, SocketAddress.class);

    static final Blocking ACCEPTING = new Blocking(LISTENER, "acceptLock", "begin", "end");
    static final Blocking READING = new Blocking(CONNECTION, "readLock", "beginRead", "endRead");

    static {
        // The JDK's own ways of making a channel load its native code for sockets first.
        Internals.type("sun.nio.ch.IOUtil");
    }

    private ChannelInternals() {}

    static int descriptorOf(SelectableChannel channel) {
        if (!SELECTABLE.isInstance(channel)) {
            throw new IllegalArgumentException(channel.getClass().getName() + " is not a channel of the JDK's");
        }
        return (Integer) Internals.call(NUMBER, channel);
    }

    static ServerSocketChannel listener(int fd) throws IOException {
        Object descriptor = Internals.callIo(DESCRIPTOR, null, fd);
        return (ServerSocketChannel)
                Internals.callIo(NEW_LISTENER, null, SelectorProvider.provider(), familyOf(fd), descriptor, true);
    }

    /** Null, with the descriptor closed, if the peer has gone already. */
    static SocketChannel connection(int fd) throws IOException {
        Object descriptor = Internals.callIo(DESCRIPTOR, null, fd);
        ProtocolFamily family = familyOf(fd);
        try {
            Object peer = family == StandardProtocolFamily.UNIX
                    ? UnixDomainSocketAddress.of("")
                    : Internals.callIo(PEER, null, descriptor);
            return (SocketChannel)
                    Internals.callIo(NEW_CONNECTION, null, SelectorProvider.provider(), family, descriptor, peer);
        } catch (IOException reset) {
            Internals.callIo(CLOSE, descriptor);
            return null;
        }
    }

    private static ProtocolFamily familyOf(int fd) {
        return switch (Native.ipVersion(fd)) {
            case 4 -> StandardProtocolFamily.INET;
            case 6 -> StandardProtocolFamily.INET6;
            default -> StandardProtocolFamily.UNIX;
        };
    }

    /** Waits for input, for ever if {@code millis} is 0. A virtual thread also wakes when unparked. */
    static void park(SelectableChannel channel, long millis) throws IOException {
        Internals.callIo(PARK, channel, POLLIN, millis * 1_000_000);
    }

    /**
     * How the JDK brackets a call that blocks. In between, closing the channel or interrupting the
     * thread wakes the thread, and the descriptor's number cannot be reused.
     */
    record Blocking(Field lock, Method begin, Method end) {
        Blocking(Class<?> type, String lock, String begin, String end) {
            this(Internals.field(type, lock), Internals.method(type, begin, boolean.class),
                    Internals.method(type, end, boolean.class, boolean.class));
        }

        /** Returns what the call returns, where a negative number is a failure. */
        int around(SelectableChannel channel, Call call) throws IOException {
            int fd = descriptorOf(channel), result = -1;
            Lock exclusion = (Lock) Internals.get(lock, channel);
            exclusion.lock();
            boolean blocks = channel.isBlocking();
            try {
                // This does nothing, but the first call is slow and would otherwise fall in the stop.
                Internals.callIo(end, channel, false, true);
                Internals.callIo(begin, channel, blocks);
                return result = call.on(fd);
            } finally {
                try {
                    Internals.callIo(end, channel, blocks, result >= 0);
                } finally {
                    exclusion.unlock();
                }
            }
        }
    }

    interface Call {
        int on(int fd) throws IOException;
    }
}
