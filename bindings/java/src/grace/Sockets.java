package grace;

import java.io.IOException;
import java.net.BindException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Objects;

/**
 * {@code listen}, {@code accept} and {@code readable} on NIO channels.
 *
 * <p>A platform thread blocks in the core. A virtual one would pin its carrier there, so it parks on
 * the channel instead, with an alarm set for STOP.
 */
final class Sockets {
    private Sockets() {}

    static ServerSocketChannel listen(String address) throws IOException {
        Binding.start();
        int fd = Native.listen(Objects.requireNonNull(address, "address"));
        if (fd == Native.E_SYSTEM) {
            throw new BindException(Native.strerror(fd));
        }
        return ChannelInternals.listener((int) Native.check(fd));
    }

    static SocketChannel accept(ServerSocketChannel listener) throws IOException {
        Binding.start();
        MainThread.noteWatching();
        Exit.warmUp();
        while (true) {
            int fd = ChannelInternals.ACCEPTING.around(listener, own -> awaitConnection(listener, own));
            if (fd < 0) {
                return null;
            }
            SocketChannel connection = null;
            try {
                connection = ChannelInternals.connection(fd);
            } finally {
                if (connection == null) {
                    Native.workEnd();
                }
            }
            if (connection != null) {
                Managed.current().connections.add(connection);
                Ledger.current().noteConnection(connection, false);
                return connection;
            }
        }
    }

    /** Negative if there is none to be had. */
    private static int awaitConnection(ServerSocketChannel listener, int fd) throws IOException {
        Native.ownListener(fd);
        boolean polls = !listener.isBlocking() || isVirtual();
        while (listener.isOpen()) {
            int result = Native.accept(fd, polls ? Native.POLL : Native.INTERRUPTIBLE);
            if (result == Native.E_STOPPED || result == Native.E_AGAIN && !listener.isBlocking()) {
                break;
            } else if (result != Native.E_AGAIN) {
                return check(result);
            } else if (polls) {
                parkUntilStop(listener);
            }
        }
        return -1;
    }

    static boolean readable(SocketChannel connection) throws IOException {
        Binding.start();
        if (Managed.current().connections.has(connection)) {
            Ledger.current().noteConnection(connection, true);
        }
        ChannelInternals.Call wait = fd -> isVirtual() ? parkForInput(connection, fd) : awaitInput(connection, fd);
        // Closing a non-blocking channel would wait for the lock, and would not wake this thread.
        int result = connection.isBlocking()
                ? ChannelInternals.READING.around(connection, wait)
                : wait.on(ChannelInternals.descriptorOf(connection));
        if (!connection.isOpen()) {
            throw new ClosedChannelException();
        }
        return result > 0;
    }

    private static int awaitInput(SocketChannel connection, int fd) throws IOException {
        while (connection.isOpen()) {
            int result = Native.readable(fd);
            if (result != Native.E_AGAIN) {
                return connection.isOpen() ? check(result) : -1;
            }
        }
        return -1;
    }

    private static int parkForInput(SocketChannel connection, int fd) throws IOException {
        while (connection.isOpen() && !Gate.has(Native.STOPPED) && !Native.hasInput(fd)) {
            parkUntilStop(connection);
        }
        Quiet quiet = new Quiet();
        while (connection.isOpen() && !Native.hasInput(fd)) {
            long left = quiet.millisLeft();
            if (left <= 0) {
                return 0;
            }
            ChannelInternals.park(connection, left);
        }
        return connection.isOpen() ? 1 : -1;
    }

    private static void parkUntilStop(SelectableChannel channel) throws IOException {
        try (Gate.Alarm alarm = new Gate.Alarm().set()) {
            if (!alarm.isDue()) {
                ChannelInternals.park(channel, 0);
            }
        }
    }

    /** {@code Thread.isVirtual} is not in Java 17. */
    private static boolean isVirtual() {
        return Thread.currentThread().getClass().getName().equals("java.lang.VirtualThread");
    }

    private static int check(int code) throws IOException {
        if (code == Native.E_SYSTEM) {
            throw new IOException(Native.strerror(code));
        }
        return (int) Native.check(code);
    }

    /** A spell of silence after STOP, at the end of which a connection counts as idle. */
    static final class Quiet {
        private final long start = System.nanoTime();

        long millisLeft() {
            return Native.idleMs() - (System.nanoTime() - start) / 1_000_000;
        }
    }
}
