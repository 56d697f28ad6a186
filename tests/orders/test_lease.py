import sys

import redis
from harness import ROOT, eventually, free_port, require_program
from languages import PYTHON_PATH


def test_a_redis_lease_is_released_after_the_last_write(spawn):
    port = free_port()
    server = spawn(
        require_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""
    )
    server.expect("Ready to accept")
    store = redis.Redis("127.0.0.1", port, socket_timeout=60)
    with store.monitor() as monitor:
        writer = spawn(sys.executable, ROOT / "examples/redis_lease.py", port, env=PYTHON_PATH)
        eventually(lambda: store.llen("events") > 100)
        assert writer.stop() == 0, writer.stderr
        store.echo("over")
        commands = iter(lambda: monitor.next_command()["command"], "ECHO over")
        changes = [command for command in commands if command.startswith(("SET", "RPUSH", "DEL"))]
    accepted = int(writer.out[0].split()[1])
    assert changes[1:] == [f"RPUSH events {event}" for event in range(accepted)] + ["DEL lease"]
    assert not store.exists("lease")
