import os
import random
import time
from signal import SIGKILL

import pytest
from harness import BUILD, eventually, free_port, is_listening, require_program
from languages import PYTHON_PATH
from orders.clients import Load, get
from orders.services import LANGUAGES, command, on_disk

ROUNDS = int(os.environ.get("ORDER_ROUNDS", 15))
GRACE = BUILD / "bin/grace"


@pytest.fixture
def service(spawn):
    def start(language, port, folder, **env):
        folder.mkdir(exist_ok=True)
        process = spawn(*command(language, port, folder), env={**PYTHON_PATH, **env})
        process.expect("ready")
        return process

    return start


@pytest.mark.parametrize("language", LANGUAGES)
def test_sigterm_at_any_moment_loses_nothing(service, tmp_path, language):
    moments, acknowledged, port = random.Random(language), [], free_port()
    for turn in range(ROUNDS):
        server = service(language, port, tmp_path)
        with Load(port, first_order=turn * 1_000_000) as load:
            load.await_more(1)
            time.sleep(moments.uniform(0, 1.2 if turn % 5 == 0 else 0.1))
            assert server.stop() == 0, server.stderr
        acknowledged += load.acknowledged
        assert load.cut_off == []
        assert on_disk(tmp_path) == sorted(acknowledged)
        assert not (tmp_path / "lock").exists()


@pytest.mark.parametrize("language", LANGUAGES)
def test_sigkill_does_lose_orders_and_leaves_the_lock(service, tmp_path, language):
    lost = 0
    for turn in range(3):
        folder, port = tmp_path / str(turn), free_port()
        server = service(language, port, folder)
        with Load(port) as load:
            load.await_more(200)
            server.stop(SIGKILL)
        lost += len(set(load.acknowledged) - set(on_disk(folder)))
        assert (folder / "lock").exists()
    assert lost > 0


@pytest.mark.parametrize("language", LANGUAGES)
def test_restarts_under_load_fail_no_request(spawn, tmp_path, language):
    port, pidfile = free_port(), ["--pidfile", tmp_path / "pid"]
    run = [GRACE, "run", *pidfile, "--listen", f"127.0.0.1:{port}", "--"]
    supervisor = spawn(*run, *command(language, port, tmp_path), env=PYTHON_PATH)
    supervisor.expect("ready")
    with Load(port) as load:
        for _ in range(4):
            load.await_more(100)
            flushed = len(load.acknowledged)
            assert (
                spawn(GRACE, "restart", *pidfile, "--ready", "notify", env=PYTHON_PATH).wait() == 0
            )
            assert int(get(port, "/count")) >= flushed
        load.await_more(100)
    assert (supervisor.stop(), load.cut_off, load.refused) == (0, [], 0)
    assert on_disk(tmp_path) == sorted(load.acknowledged)


# No retries, so that every request which reaches a closed replica shows.
HAPROXY = """
defaults
    mode http
    retries 0
    timeout connect 30s
    timeout client 60s
    timeout server 60s
    timeout check 30s
listen orders
    bind 127.0.0.1:{port}
    stats uri /stats
    option httpchk GET /ready
    default-server check inter 50ms fall 1 rise 1
"""


def test_replicas_behind_haproxy_are_replaced_with_no_failed_request(service, spawn, tmp_path):
    haproxy, port = require_program("haproxy"), free_port()
    ports = {language: free_port() for language in LANGUAGES}

    def start(language):
        return service(language, ports[language], tmp_path / language, GRACE_DELAY="1.5s")

    def all_are_up():
        rows = [line.split(",") for line in get(port, "/stats;csv").splitlines()]
        return [row[17] for row in rows if row[1] in LANGUAGES] == ["UP"] * 3

    replicas = {language: start(language) for language in LANGUAGES}
    servers = "".join(f"    server {name} 127.0.0.1:{at}\n" for name, at in ports.items())
    (tmp_path / "haproxy.cfg").write_text(HAPROXY.format(port=port) + servers)
    spawn(haproxy, "-db", "-f", "haproxy.cfg")
    eventually(lambda: is_listening(port))
    with Load(port) as load:
        for language in LANGUAGES:
            eventually(all_are_up)
            load.await_more(100)
            assert replicas[language].stop() == 0
            replicas[language] = start(language)
        eventually(all_are_up)
        load.await_more(100)
    assert [replica.stop() for replica in replicas.values()] == [0] * 3
    assert (load.cut_off, load.refused) == ([], 0)
    saved = [order for language in LANGUAGES for order in on_disk(tmp_path / language)]
    assert sorted(saved) == sorted(load.acknowledged)
