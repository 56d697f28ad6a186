import socket

import pytest
from harness import PATIENCE, free_port, require


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


class Place:
    """An address as grace takes it, and as Python does."""

    def __init__(self, kind, folder):
        port = free_port()
        self.text, self.family, self.address = {
            "ipv4": (f" 127.0.0.1:{port}\r\n", socket.AF_INET, ("127.0.0.1", port)),
            "ipv6": (f"[::1]:{port}", socket.AF_INET6, ("::1", port)),
            "unix": (f"unix:{folder}/s", socket.AF_UNIX, f"{folder}/s"),
        }[kind]
        self.sockets = []

    def socket(self):
        self.sockets.append(socket.socket(self.family))
        return self.sockets[-1]

    def connect(self, request=b""):
        client = self.socket()
        client.settimeout(PATIENCE)
        client.connect(self.address)
        client.sendall(request)
        return client


@pytest.fixture(params=["ipv4", "ipv6", "unix"])
def place(request, tmp_path):
    require(request.param != "ipv6" or has_ipv6(), "IPv6")
    place = Place(request.param, tmp_path)
    yield place
    for each in place.sockets:
        each.close()


def test_the_backlog_is_served_and_idle_connections_are_closed(case, place):
    server = case("net.c", "serve_when_told", place.text)
    server.expect("up")
    clients = [place.connect(b"%d" % number) for number in range(50)]
    server.signal()
    server.expect("stop")
    server.tell()
    assert [int(client.recv(9)) for client in clients] == list(range(50))
    assert [client.recv(9) for client in clients] == [b""] * 50
    assert (server.wait(), server.stderr) == (0, "")


def test_the_backlog_of_an_accept_thread_holds_the_drain(case, place):
    server = case("net.c", "serve_one_at_a_time_on_a_thread", place.text)
    server.expect("up")
    first = place.connect(b"a")
    assert first.recv(9) == b"a"
    queued = [place.connect(b"b") for _ in range(20)]
    for client in queued:
        client.shutdown(socket.SHUT_WR)
    server.signal()
    assert [client.recv(9) for client in queued] == [b"b"] * 20
    assert server.wait() == 0


@pytest.mark.parametrize("way", ["systemd", "stdin"])
def test_an_inherited_listener_is_left_whole_for_the_successor(case, place, way):
    listener = place.socket()
    listener.bind(place.address)
    listener.listen()
    script = {
        "systemd": 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null',
        "stdin": 'exec "$@"',
    }[way]
    client = place.connect(b"first")
    for _ in range(2):
        server = case(
            "net.c", "serve", place.text, under=["sh", "-c", script, "sh"], stdin=listener
        )
        assert client.recv(9) == b"first"
        client.close()
        assert server.stop() == 0
        client = place.connect(b"first")


def test_a_forked_worker_does_not_shut_the_listener(case, place):
    server = case("net.c", "a_forked_worker_leaves_the_listener_to_its_parent", place.text)
    server.expect("up")
    assert place.connect(b"a").recv(9) == b"a"
    assert server.stop() == 0


def test_accept_outlasts_a_shortage_of_descriptors(case, place):
    server = case("net.c", "serve_without_descriptors", place.text)
    server.expect("up")
    client = place.connect(b"a")
    server.tell()
    assert client.recv(9) == b"a"
    client.close()
    assert server.stop() == 0


def test_an_address_in_use_is_named_and_a_free_one_is_taken_again(case, place):
    first = case("net.c", "serve", place.text)
    first.expect("up")
    second = case("net.c", "serve", place.text)
    assert second.wait() == 2
    assert place.text.strip() in second.stderr and "in use" in second.stderr
    assert first.stop() == 0
    case("net.c", "serve", place.text).expect("up")
