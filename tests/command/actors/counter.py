"""An HTTP server on descriptor 3 that counts requests, and saves the count when it stops."""

import os
import select
import signal
import socket
from pathlib import Path

assert os.environ["LISTEN_PID"] == str(os.getpid())
saved = Path("count")
count = int(saved.read_text()) if saved.exists() else 0
listener = socket.socket(fileno=3)
listener.setblocking(False)
stop, stopping = os.pipe2(os.O_NONBLOCK)
signal.signal(signal.SIGTERM, lambda *_: None)
signal.set_wakeup_fd(stopping)
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
    sender.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"].replace("@", "\0", 1))
while stop not in select.select([stop, listener], [], [])[0]:
    try:
        connection, _ = listener.accept()
    except BlockingIOError:
        continue
    with connection:
        connection.recv(4096)
        count += 1
        connection.sendall(f"HTTP/1.0 200 OK\r\n\r\n{os.getpid()} {count}".encode())
saved.write_text(str(count))
