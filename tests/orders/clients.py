"""Bounded load on an order service of the test's own, with every request accounted for."""

import itertools
import socket
import threading
import time
from contextlib import closing
from http.client import HTTPConnection

from harness import PATIENCE, eventually

MAX_ORDERS = 200_000


def exchange(connection, method, path, close=False):
    """The status, and whether the connection stays open."""
    header = "Connection: close\r\n" if close else ""
    connection.sendall(f"{method} {path} HTTP/1.1\r\nHost: test\r\n{header}\r\n".encode())
    with connection.makefile("rb") as response:
        head = (
            b"".join(itertools.takewhile(bytes.strip, iter(response.readline, b"")))
            .decode()
            .lower()
        )
        if not head:
            raise ConnectionResetError("closed without a response")
        headers = dict(line.split(": ", 1) for line in head.splitlines()[1:])
        response.read(int(headers.get("content-length", 0)))
    return int(head.split()[1]), not close and headers.get("connection") != "close"


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


class Load:
    """Two keep-alive and two one-shot clients, for as long as the `with` block lasts."""

    def __init__(self, port, first_order=0):
        self.port = port
        self.acknowledged, self.cut_off, self.refused = [], [], 0
        self._orders = iter(range(first_order, first_order + MAX_ORDERS))
        self._end = time.monotonic() + 2 * PATIENCE
        self._clients = [threading.Thread(target=self._run, args=[n % 2]) for n in range(4)]

    def __enter__(self):
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, *_):
        self._end = 0
        for client in self._clients:
            client.join()

    def await_more(self, count):
        goal = len(self.acknowledged) + count
        eventually(
            lambda: len(self.acknowledged) >= goal, f"{count} orders; cut off: {self.cut_off}"
        )

    def _run(self, one_shot):
        while time.monotonic() < self._end:
            try:
                # A listener that is turning newcomers away does not answer at all.
                connection = socket.create_connection(("127.0.0.1", self.port), 0.9)
            except OSError:
                self.refused += 1
                time.sleep(0.005)
                continue
            with connection:
                connection.settimeout(PATIENCE)
                if connection.getsockname() != ("127.0.0.1", self.port):
                    self._order_on(connection, one_shot)

    def _order_on(self, connection, one_shot):
        for order in self._orders:
            try:
                status, stays_open = exchange(connection, "POST", f"/orders/{order}", one_shot)
            except OSError as error:
                status, stays_open = error, False
            if status == 202:
                self.acknowledged.append(order)
            else:
                self.cut_off.append((order, status))
            if not stays_open or time.monotonic() > self._end:
                return
        self._end = 0
