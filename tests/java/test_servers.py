import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from harness import PATIENCE, eventually, free_port, require
from java.support import assert_ends, assert_stops
from jvm import java_command

PROGRAM = "Servers"
PATIENT = {"GRACE_DEADLINE": "10m"}


def connect(target, family=socket.AF_INET):
    client = socket.socket(family)
    client.settimeout(PATIENCE)
    client.connect(target)
    return client


def echo(client):
    client.sendall(b"ping")
    return client.recv(4)


def request(port, path):
    client = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    client.request("GET", path)
    return client


def answer(client):
    with closing(client), client.getresponse() as response:
        return response.status, response.getheader("Connection")


def refuses(port):
    with socket.socket() as probe:
        probe.settimeout(0.1)
        try:
            probe.connect(("127.0.0.1", port))
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
    return False


@pytest.mark.parametrize("threads", ["cached", "virtual"])
def test_idle_connections_are_let_go_and_pin_no_carrier(case, threads):
    port = free_port()
    process = case("echoServer", f"127.0.0.1:{port}", threads)
    clients = [connect(("127.0.0.1", port)) for _ in range(300)]
    assert {echo(client) for client in clients} == {b"ping"}
    assert_stops(process, 0, "stop; drain")
    assert {client.recv(1) for client in clients} == {b""}


@pytest.mark.parametrize("kind", ["ipv4", "ipv6", "unix"])
def test_the_backlog_is_served(case, tmp_path, kind):
    port = free_port()
    if kind == "ipv6" and "lo" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("this machine has no IPv6 loopback")
    address, target, family = {
        "ipv4": (f"127.0.0.1:{port}", ("127.0.0.1", port), socket.AF_INET),
        "ipv6": (f"[::1]:{port}", ("::1", port), socket.AF_INET6),
        "unix": ("unix:socket", str(tmp_path / "socket"), socket.AF_UNIX),
    }[kind]
    process = case("lateServer", address)
    clients = [connect(target, family) for _ in range(20)]
    for client in clients:
        client.sendall(b"ping")
    assert_stops(process, 0, "")
    assert {client.recv(4) for client in clients} == {b"ping"}


def test_an_inherited_listener_is_used_and_left_to_the_successor(case):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = listener.getsockname()
        for _ in range(2):
            client = connect(target)
            process = case("echoServer", "{}:{}".format(*target), "cached", stdin=listener)
            assert echo(client) == b"ping"
            client.close()
            assert_stops(process, 0, "stop; drain")


def test_a_connection_is_a_real_channel_and_is_work_until_closed(case):
    process = case("connectionIsWorkUntilClosed")
    process.signal()
    process.expect("open")
    process.tell()
    assert_ends(process, 0, "open; closing; drain")


@pytest.mark.parametrize("threads", ["cached", "virtual"])
def test_closing_or_interrupting_ends_a_blocked_call(case, threads):
    assert_stops(case("blockedCallsCanBeEnded", threads), 0, "")


def test_bad_addresses_are_named(case):
    assert_stops(case("badAddresses"), 0, "")


@pytest.mark.parametrize(
    ("listener", "executor"),
    [("grace", "none"), ("own", "none"), ("grace", "fixed"), ("own", "virtual")],
)
def test_http_serves_what_is_running_queued_and_in_the_backlog(case, listener, executor):
    port = free_port()
    process = case("http", port, listener, executor, env=PATIENT)
    kept = request(port, "/")
    with kept.getresponse() as response:
        assert (response.read(), response.getheader("Connection")) == (b"", None)
    slow = request(port, "/slow")
    process.expect("handling")
    waiting = [request(port, "/") for _ in range(20)]
    process.signal()
    process.expect("stop")
    kept.request("GET", "/")
    process.tell()
    assert {answer(client)[0] for client in waiting} == {200}
    assert answer(slow) == answer(kept) == (200, "close")
    assert_ends(process, 0, "handling; stop; flush")


def test_http_goes_on_serving_if_stop_begins_just_before_an_accept(case, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        process = case("httpInMidRound", f"{host}:{port}", stdin=listener)
        # The round's order is random. Among this many, the listener is seldom first or second.
        clients = [request(port, "/") for _ in range(100)]
        for client in clients:
            client.getresponse().read()
        clients.append(request(port, "/turn"))
        process.expect("first")
        for client in clients[:-1]:
            client.request("GET", "/turn")
        with connect((host, port)):
            (tmp_path / "piled-up").touch()
            process.expect("third")
            assert_stops(process, 0, "first; third")
        assert {answer(client)[0] for client in clients} == {200}


def test_http_refuses_newcomers_and_closes_idle_connections(case):
    port = free_port()
    process = case("http", port, "own", "cached", env=PATIENT)
    silent, slow = connect(("127.0.0.1", port)), request(port, "/slow")
    process.expect("handling")
    process.signal()
    process.expect("stop")
    eventually(lambda: refuses(port))
    process.tell()
    assert (answer(slow)[0], silent.recv(1)) == (200, b"")
    assert_ends(process, 0, "handling; stop; flush")


def test_a_stuck_http_handler_is_shown_and_costs_flush_nothing(case):
    port = free_port()
    process = case("http", port, "grace", "none", env={"GRACE_DEADLINE": "2"})
    with closing(request(port, "/stuck")):
        process.expect("handling")
        assert_stops(process, 124, "handling; stop; flush", "HTTP-Dispatcher", "Cases.hang")


@pytest.mark.parametrize("executor", ["none", "cached"])
def test_an_http_handler_can_exit(case, executor):
    port = free_port()
    process = case("http", port, "grace", executor, env=PATIENT)
    with closing(request(port, "/exit")):
        assert_ends(process, 3, "stop; flush")


@pytest.mark.parametrize("name", ["httpIsManagedAfterStop", "httpIsNotRunning"])
def test_http_in_odd_states(case, name):
    assert_stops(case(name), 0, "")


def test_jetty_managed_in_drain_finishes_its_request(spawn):
    names = ["jetty9-server", "jetty9-http", "jetty9-io", "jetty9-util", "servlet-api"]
    jars = [Path(f"/usr/share/java/{name}.jar") for name in names]
    require(all(jar.exists() for jar in jars), "libjetty9-java")
    port = free_port()
    process = spawn(*java_command("tests/java/JettyHost.java", class_path=jars), port)
    process.expect("up")
    client = request(port, "/")
    process.expect("handling")
    process.signal()
    assert client.getresponse().read() == b"served"
    client.close()
    assert (process.wait(), process.out) == (0, ["up", "handling", "answering", "flush"])
