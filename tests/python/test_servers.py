"""Managed servers, and uvicorn and gunicorn with and without the wrappers."""

import contextlib
import http.client
import socket
from signal import SIGTERM

import pytest
from harness import PATIENCE, eventually, free_port, is_listening


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def request_to(port):
    """Sends a request, on a new connection or a given one, and returns the connection."""
    with contextlib.ExitStack() as connections:

        def send(path, connection=None):
            connection = connection or http.client.HTTPConnection("127.0.0.1", port, PATIENCE)
            connections.callback(connection.close)
            connection.request("GET", path)
            return connection

        yield send


def answer(connection):
    response = connection.getresponse()
    return response.status, response.read(), response.getheader("Connection", "").lower()


HTTP_SERVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def log_message(self, *_): pass
    def do_GET(self):
        if self.path == "/slow":
            say("began"); until_stop(); time.sleep(0.4)
            with grace.work(): say("served")
        self.send_response(200); self.send_header("Content-Length", "2"); self.end_headers()
        self.wfile.write(b"ok")
server = getattr(http.server, sys.argv[2])(("127.0.0.1", int(sys.argv[1])), Handler)
saying("drain", Phase.DRAIN); grace.watch()
"""


@pytest.mark.parametrize(
    "main",
    [
        "grace.manage(server); say('up'); server.serve_forever(1000)",
        "threading.Thread(target=server.serve_forever).start(); grace.manage(server); say('up')",
    ],
    ids=["main", "already-serving"],
)
def test_an_http_server_finishes_requests_and_closes_idle_connections(
    program, port, request_to, main
):
    process = program(f"{HTTP_SERVER}{main}\nsys.exit(grace.wait())", port, "ThreadingHTTPServer")
    process.expect("up")
    idle = request_to("/")
    assert answer(idle) == (200, b"ok", "")
    slow = request_to("/slow")
    process.expect("began")
    assert (process.stop(), process.out[2:], process.stderr) == (0, ["served", "drain"], "")
    assert (answer(slow), idle.sock.recv(1)) == ((200, b"ok", "close"), b"")


def test_a_single_threaded_server_serves_its_backlog(program, port, request_to):
    main = "grace.manage(server); say('up'); server.serve_forever(); sys.exit(grace.wait())"
    process = program(HTTP_SERVER + main, port, "HTTPServer")
    process.expect("up")
    clients = [request_to("/slow")]
    process.expect("began")
    clients += [request_to("/") for _ in range(3)]
    assert (process.stop(), process.stderr) == (0, "")
    assert [answer(client) for client in clients] == [(200, b"ok", "close")] * 4


def test_a_managed_server_can_still_be_shut_down_and_one_that_never_served_is_closed(ended):
    assert ended(
        """
        import socketserver
        servers = [kind(("127.0.0.1", 0), socketserver.BaseRequestHandler)
                   for kind in (socketserver.TCPServer, socketserver.UDPServer)]
        used, unused = map(grace.manage, servers)
        threading.Thread(target=used.serve_forever, args=[0.01]).start()
        used.shutdown(); used.server_close()
        grace.register_hook(lambda: say(unused.fileno()))
        """
    ) == (0, ["-1"], "")


ASYNC_SERVER = """
async def reply(line, write):
    if line == b"slow\\n":
        say("began")
        while grace.phase() < Phase.STOP: await asyncio.sleep(0.01)
        await asyncio.sleep(0.6); say("served")
    write(line.upper())
async def stream(reader, writer):
    try:
        while line := await reader.readline(): await reply(line, writer.write)
    finally:
        writer.close()
class Protocol(asyncio.Protocol):
    def connection_made(self, transport): self.transport = transport
    def data_received(self, line):
        self.task = asyncio.create_task(reply(line, self.transport.write))
async def main():
    saying("drain", Phase.DRAIN)
    listener, loop = grace.listen("127.0.0.1:" + sys.argv[1]), asyncio.get_running_loop()
    start = asyncio.start_server if sys.argv[2] == "stream" else loop.create_server
    server = grace.manage(await start(eval(sys.argv[2]), sock=listener))
    loop.call_soon(say, "up")
    {}
sys.exit(asyncio.run(main()))
"""


@pytest.mark.parametrize("kind", ["stream", "Protocol"])
@pytest.mark.parametrize(
    ("main", "status"),
    [
        ("return await grace.wait_async()", 0),
        ("await server.serve_forever(); return await grace.wait_async()", 0),
        ("async with server: await server.serve_forever()", -SIGTERM),
    ],
    ids=["waits", "serves-and-waits", "serves"],
)
def test_an_asyncio_server_finishes_requests_and_closes_idle_connections(
    program, port, kind, main, status
):
    process = program(ASYNC_SERVER.format(main), port, kind)
    process.expect("up")
    with contextlib.ExitStack() as stack:
        silent, idle, slow = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(3)
        )
        idle.sendall(b"quick\n")
        assert idle.recv(99) == b"QUICK\n"
        slow.sendall(b"slow\n")
        process.expect("began")
        assert (process.stop(), process.out[2:], process.stderr) == (
            status,
            ["served", "drain"],
            "",
        )
        assert [one.recv(99) for one in (silent, idle, slow)] == [b"", b"", b"SLOW\n"]


def test_a_server_that_is_managed_after_stop_still_serves_its_backlog(program, port):
    slow_start = "; grace.watch(); say('bound'); until_stop()\n    start ="
    source = ASYNC_SERVER.replace("\n    start =", slow_start)
    process = program(source.format("return await grace.wait_async()"), port, "stream")
    process.expect("bound")
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"early\n")
        assert (process.stop(), process.stderr, client.recv(99)) == (0, "", b"EARLY\n")


def test_a_request_that_the_end_of_asyncio_run_cuts_off_is_a_failure(program, port):
    process = program(ASYNC_SERVER.format("await grace.stopping()"), port, "Protocol")
    process.expect("up")
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"slow\n")
        process.expect("began")
        assert (process.stop(), "1 request(s) were cut off" in process.stderr) == (1, True)


APP = """
hook = grace.register_hook(lambda: say("hook", os.getpid()))
say("loaded", os.getpid())
def wsgi(environ, start_response):
    if environ["PATH_INFO"] == "/slow":
        say("began", os.getpid()); time.sleep(0.7); say("served", os.getpid())
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
async def asgi(scope, receive, send):
    if scope["type"] != "http": return
    if scope["path"] == "/slow":
        say("began", os.getpid()); await asyncio.sleep(0.7); say("served", os.getpid())
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"ok"})
    if scope["path"] == "/endless": await asyncio.Event().wait()
if os.environ.get("WRAP"):
    wsgi, asgi = grace.wsgi(wsgi, "/ready"), grace.asgi(asgi, "/ready")
"""
with_and_without_wrapper = pytest.mark.parametrize("wrap", ["", "yes"], ids=["bare", "wrapped"])


@pytest.fixture
def gunicorn(tmp_path, port):
    (tmp_path / "settings.py").write_text(
        "control_socket_disable = True\n"
        "def post_worker_init(worker): __import__('app').say('booted', worker.pid)\n"
    )
    return ["-m", "gunicorn", "-c", "settings.py", "-b", f"127.0.0.1:{port}", "app:wsgi"]


def pids(process, word):
    return sorted(line.split()[1] for line in process.out if line.startswith(word))


def stop_during_a_request(process, port, request_to):
    eventually(lambda: is_listening(port))
    slow = request_to("/slow")
    pid = process.expect("began").split()[1]
    process.signal()
    assert answer(slow)[:2] == (200, b"ok")
    slow.close()
    assert process.wait() == 0, process.stderr
    return [line.split()[0] for line in process.out if line.endswith(f" {pid}")]


@with_and_without_wrapper
@pytest.mark.parametrize("how", ["command", "imported-first", "workers"])
def test_uvicorn(python, write, port, request_to, wrap, how):
    write(APP, "app.py")
    command = ["-m", "uvicorn", "app:asgi", "--port", port]
    command = {
        "command": command,
        "imported-first": ["-c", f"import app, uvicorn; uvicorn.run(app.asgi, port={port})"],
        "workers": [*command, "--workers", 2],
    }[how]
    process = python(*command, WRAP=wrap)
    for _ in range(2 if how == "workers" else 1):
        process.expect("startup complete", "err")
    assert stop_during_a_request(process, port, request_to)[-2:] == ["served", "hook"]
    assert pids(process, "hook") == pids(process, "loaded")
    assert "grace:" not in process.stderr


@with_and_without_wrapper
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("preload", [[], ["--preload"]], ids=["late", "preload"])
def test_gunicorn(python, write, port, request_to, gunicorn, wrap, threads, preload):
    write(APP, "app.py")
    process = python(*gunicorn, "-w", 2, "--threads", threads, *preload, WRAP=wrap)
    for _ in range(2):
        process.expect("booted")
    last = stop_during_a_request(process, port, request_to)
    master = [str(process.pid)] if preload else []
    if preload and not wrap:
        assert pids(process, "hook") == master
        assert process.stderr.count("ends without running 1 hook(s)") == 2
    else:
        assert last[-2:] == ["served", "hook"]
        assert pids(process, "hook") == sorted(pids(process, "booted") + master)
        assert "grace:" not in process.stderr


WSGIREF = """if True:
    import app, grace, sys, wsgiref.simple_server as simple
    grace.manage(simple.make_server("127.0.0.1", int(sys.argv[1]), app.wsgi)).serve_forever()
    sys.exit(grace.wait())
"""


@pytest.mark.parametrize("server", ["uvicorn", "gunicorn", "wsgiref"])
def test_during_the_delay_readiness_fails_and_requests_are_served(
    python, write, port, request_to, gunicorn, server
):
    write(APP, "app.py")
    command = {
        "uvicorn": ["-m", "uvicorn", "app:asgi", "--port", port],
        "gunicorn": [*gunicorn, "--threads", 2],
        "wsgiref": ["-c", WSGIREF, port],
    }[server]
    process = python(*command, WRAP="yes", GRACE_DELAY=1.5)
    process.expect("loaded")
    eventually(lambda: is_listening(port))
    assert answer(request_to("/ready"))[0] == 200
    process.signal()
    eventually(lambda: answer(request_to("/ready"))[0] == 503)
    assert answer(request_to("/")) == (200, b"ok", "" if server == "wsgiref" else "close")
    assert (process.wait(), len(pids(process, "hook"))) == (0, 1)


def test_an_endless_stream_cannot_use_up_the_time_of_flush(python, write, port, request_to):
    write(APP, "app.py")
    process = python("-m", "uvicorn", "app:asgi", "--port", port, WRAP="yes", GRACE_DEADLINE=2)
    eventually(lambda: is_listening(port))
    answer(request_to("/endless"))
    assert (process.stop(), len(pids(process, "hook"))) == (124, 1)
    assert "in asgi" in process.stderr


def test_a_wsgi_response_is_work_until_it_is_closed(stopped):
    assert stopped(
        """
        def app(environ, start_response):
            start_response("200 OK", [("Connection", "keep-alive")])
            try: yield b"chunk"; yield b"unsent"
            finally: say("closed")
        def serve():
            body = wrapped({}, lambda status, headers, info=None: say(status, headers))
            say("up"); until_stop(); time.sleep(0.1); say(next(iter(body))); body.close()
        wrapped = grace.wsgi(app)
        grace.register_hook(lambda: wrapped({}, lambda status, *_: say(status)))
        grace.watch(); threading.Thread(target=serve).start(); sys.exit(grace.wait())
        """
    ) == (
        0,
        ["200 OK [('Connection', 'close')]", "b'chunk'", "closed", "503 Service Unavailable"],
        "",
    )
