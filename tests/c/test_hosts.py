import os
import sys
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGTERM

import pytest
from harness import BUILD, eventually, pid_namespace
from native import SHARED, STATIC, compile_native

# A host that has no copy of grace, and whose chosen case calls none.
UNLINKED = ["-Wl,--unresolved-symbols=ignore-all", "-Wl,-z,undefs", "-Wl,--export-dynamic"]


def plugin(link=SHARED):
    return compile_native("tests/c/plugin.c", "-shared", link=link)


def test_a_plugin_in_a_host_with_its_own_handler(case):
    host = case("hosts.c", "own_handler_with_plugin", plugin())
    host.expect("up")
    assert (host.stop(), host.out[1:]) == (0, ["handler", "loop over", "plugin"])


def test_a_host_that_uses_sigwait_keeps_its_signals(case):
    host = case("hosts.c", "sigwait_with_plugin", plugin())
    host.expect("up")
    host.signal()
    host.tell()
    assert (host.wait(), host.out[1:]) == (0, ["got it", "plugin"])


@pytest.mark.parametrize("link", [SHARED, STATIC], ids=["shared", "static"])
def test_a_plugin_survives_dlclose(case, link):
    host = case("hosts.c", "only_a_plugin", plugin(link), link=UNLINKED)
    host.expect("up")
    assert (host.stop(), host.out[1:]) == (-SIGTERM, ["plugin"])


@pytest.mark.parametrize(
    ("host_link", "plugin_link"),
    [([*STATIC, "-Wl,--gc-sections", "-s"], SHARED), (SHARED, STATIC), (STATIC, STATIC)],
    ids=["static-shared", "shared-static", "static-static"],
)
def test_two_copies_share_one_order(case, host_link, plugin_link):
    host = case("hosts.c", "beside_a_plugin", plugin(plugin_link), link=host_link)
    host.expect("up")
    assert (host.stop(), host.out[1:]) == (0, ["first", "plugin", "last"])


def test_an_incompatible_copy_is_a_clear_error(spawn):
    process = spawn(compile_native("tests/c/other_version.c"))
    assert process.wait() == 0
    assert "incompatible version" in process.out[0] and "the executable" in process.stderr


PLAIN_PYTHON = """
import ctypes, sys, time
ctypes.CDLL(sys.argv[1])
try:
    print("up", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    print("carrying on", flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("second", [SIGTERM, SIGINT])
def test_a_plugin_in_plain_python_leaves_it_keyboard_interrupt(spawn, second):
    host = spawn(sys.executable, "-c", PLAIN_PYTHON, plugin())
    for line, signal in [("up", SIGINT), ("carrying on", second)]:
        host.expect(line)
        eventually(lambda: Path(f"/proc/{host.pid}/stat").read_text().split()[2] == "S")
        host.signal(signal)
    assert (host.wait(), host.out[1:]) == (-second, ["carrying on", "plugin"])


def test_sighup_is_left_to_a_program_that_handles_it(case):
    host = case("hosts.c", "own_sighup_handler")
    host.expect("up")
    host.signal(SIGHUP)
    host.expect("reloaded")
    assert (host.stop(), host.out[1:]) == (0, ["handler", "reloaded", "hook"])


@pytest.mark.parametrize("order", ["tokio-first", "grace-first"])
def test_tokio_keeps_its_own_streams(spawn, order):
    host = spawn(BUILD / "examples/tokio_host", order)
    host.expect("up")
    host.signal(SIGHUP)
    host.expect("reloaded")
    assert (host.stop(), host.out[1:]) == (0, ["reloaded", "terminated", "hook"])


def test_the_process_ends_with_its_last_thread(case):
    host = case("hosts.c", "main_calls_pthread_exit")
    host.expect("up")
    host.tell()
    assert (host.wait(), host.out) == (0, ["up", "hook"])


@pytest.mark.parametrize("variant", ["", "_from_a_masked_thread"])
def test_children_inherit_no_mask_disposition_or_descriptor(case, variant):
    host = case("hosts.c", f"children_inherit_nothing{variant}")
    host.expect("up")
    assert host.stop() == 0
    middle = host.out.index("up")
    assert host.out[:middle] == host.out[middle + 1 :] != []


def test_forked_children_start_afresh_unless_they_adopt(case):
    host = case("hosts.c", "forked_children")
    host.expect("up")
    assert (host.stop(), host.stderr) == (0, "")
    assert host.out == ["child", "adopting", "child", "parent", "up", "parent"]


def test_a_daemon_adopts(case):
    host = case("hosts.c", "a_daemon_adopts")
    host.expect("stopped")
    assert host.out == ["hook", "stopped"]


def signal_init(namespace):
    children = Path(f"/proc/{namespace.pid}/task/{namespace.pid}/children")
    os.kill(int(children.read_text()), SIGTERM)


def test_pid_1_hears_sigterm_during_a_slow_start_up(case):
    host = case("hosts.c", "slow_start_up", under=pid_namespace())
    host.expect("up")
    signal_init(host)
    host.tell()
    assert (host.wait(), host.out) == (0, ["up", "hook"])


def test_pid_1_cannot_die_by_a_signal_so_it_exits_with_143(case):
    host = case("hosts.c", "only_a_plugin", plugin(), under=pid_namespace())
    host.expect("up")
    signal_init(host)
    assert (host.wait(), host.out) == (143, ["up", "plugin"])


def test_idle_means_one_thread_that_never_wakes(actor):
    process = actor("c", "hook a 400 -", "say up", "read", "nap 300", "say later", "wait")
    process.expect("up")
    [keeper] = [
        task
        for task in Path(f"/proc/{process.pid}/task").iterdir()
        if task.name != str(process.pid)
    ]
    eventually(lambda: "futex" in (keeper / "wchan").read_text())
    before = (keeper / "schedstat").read_text()
    process.tell()
    process.expect("later")
    assert (keeper / "schedstat").read_text() == before
