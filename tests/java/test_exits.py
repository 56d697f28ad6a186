import json
import subprocess
import zipfile
from signal import SIGTERM

import pytest
from harness import require
from java.support import assert_ends, assert_stops
from jvm import JAR, java_command

PROGRAM = "Exits"
CLEAN = {"wait": 0, "hang": -SIGTERM, "exit": 0, "return": 0}


def finish(process, way, status, out, *complaints):
    check = assert_stops if way in ("wait", "hang") else assert_ends
    check(process, status, out, *complaints)


@pytest.mark.parametrize("way", [*CLEAN, "throw"])
def test_the_jvms_hooks_and_logging_come_after_graces(case, tmp_path, way):
    complaints = ["boom"] if way == "throw" else []
    finish(case("jvmHooksComeLast", way), way, CLEAN.get(way, 1), "logs; jvm", *complaints)
    assert "last words" in (tmp_path / "log").read_text()
    assert not (tmp_path / "temporary").exists()


def test_halt_runs_no_hook(case):
    assert_ends(case("jvmHooksComeLast", "halt"), 5, "")


@pytest.mark.parametrize("way", ["wait", "exit"])
def test_a_stuck_hook_has_its_stack_and_leaves_the_jvm_its_turn(case, tmp_path, way):
    process = case("stuckHook", way, env={"GRACE_REPORT": "report"})
    finish(process, way, 124, "close; jvm", '"stuck"', "Cases.hang(Cases.java:")
    steps = {step["name"]: step for step in json.loads((tmp_path / "report").read_text())["steps"]}
    assert "Cases.hang" in steps["stuck"]["stack"]


def test_the_deadline_covers_the_jvms_hooks(case):
    assert_stops(case("stuckJvmHook", "wait"), 124, "flush", "deadline")


@pytest.mark.parametrize(("status", "clock"), [(0, "false"), (3, "true")])
@pytest.mark.parametrize("mode", ["-Xmixed", "-Xcomp"])
def test_only_a_failing_exit_starts_the_default_clock(case, status, clock, mode):
    compiled = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,java.lang.Shutdown::*"]
    assert_ends(
        case("failingExitHasAClock", status, jvm=[mode, *compiled]), status, f"clock {clock}"
    )


@pytest.mark.parametrize("where", ["in turn", "concurrent"])
@pytest.mark.parametrize("way", CLEAN)
def test_exit_in_a_hook(case, way, where):
    finish(case("exitInAHook", way, where), way, 3, "close; jvm", '"quitter"')


@pytest.mark.parametrize("way", ["hang", "exit"])
def test_exit_in_a_worker_that_a_hook_joins(case, way):
    finish(case("exitInAJoinedWorker", way), way, 3, "close", '"joiner"')


def test_two_exits_at_once(case):
    assert_ends(case("twoExits"), 3, "flush; close; jvm")


def test_an_exit_during_the_last_threads_end(case):
    assert_ends(case("exitDuringTheLastThreadsEnd"), 3, "jvm")


def test_main_dying_ends_the_other_threads_too_after_the_programs_handler(case):
    assert_ends(case("mainDiesBesideAThread", "throw"), 1, "handled boom; flush")


def test_another_thread_dying_is_no_cause(case):
    assert_stops(case("anotherThreadDies"), 0, "flush")


def test_a_main_thread_that_has_ended_is_not_waited_for(case):
    assert_stops(case("watchingMainEndsBesideAThread"), -SIGTERM, "flush")


@pytest.mark.parametrize("way", ["hang", "return"])
def test_first_use_after_main_has_ended(case, way):
    finish(case("firstUsedAfterMainHasEnded", way), way, CLEAN[way], "flush")


def test_a_hook_that_comes_too_late_for_the_jvm_is_refused(case):
    assert_ends(case("firstUsedInAJvmHook", "exit"), 0, "refused")


@pytest.mark.parametrize("collector", ["G1", "Serial"])
@pytest.mark.parametrize("way", ["wait", "hang", "throw"])
def test_a_full_heap(case, way, collector):
    process = case("fullHeap", way, jvm=["-Xmx32m", f"-XX:+Use{collector}GC"])
    complaints = ["OutOfMemoryError"] if way == "throw" else []
    finish(process, way, CLEAN.get(way, 1), "flush 100000; jvm", *complaints)


def test_hooks_may_throw_anything(case):
    names = ['"unprintable"', "Caused by: java.lang.IllegalStateException: inner"]
    process = case("hooksThrowAnything", jvm=["-Xmx32m"])
    assert_stops(process, 1, "close", *names, "StackOverflowError", "OutOfMemoryError")


@pytest.mark.parametrize("way", ["wait", "hang"])
def test_a_hook_has_its_own_class_loader_and_no_stale_interrupt(case, way):
    assert_stops(case("hooksStartClean", way), CLEAN[way], "true")


def test_the_programs_signal_handler_is_called_at_stop_and_main_is_awaited(case):
    assert_stops(case("programsHandlerEndsMain"), 0, "announce; main is done; drain")


@pytest.mark.parametrize("installed", ["before", "after"])
def test_the_programs_signal_handler_can_exit(case, installed):
    assert_stops(case("programsHandlerExits", installed), 3, "flush")


@pytest.mark.parametrize("way", CLEAN)
@pytest.mark.parametrize(
    "option", ["-Xrs", "-Xcheck:jni", "--limit-modules=java.base,java.logging"]
)
def test_jvm_options(case, option, way):
    finish(case("jvmHooksComeLast", way, jvm=[option]), way, CLEAN[way], "logs; jvm")


@pytest.mark.parametrize("way", CLEAN)
def test_class_loaders_share_one_order(case, way):
    out = "two flush; one flush; two close; one close; jvm"
    finish(case("twoClassLoaders", way), way, CLEAN[way], out)


def test_the_unpacked_library_is_not_left_behind(case, tmp_path):
    process = case("plain", "wait", jvm=[f"-Djava.io.tmpdir={tmp_path}"])
    assert list(tmp_path.iterdir()) == []
    assert_stops(process, 0, "flush")


def test_a_library_can_be_named(case, tmp_path):
    with zipfile.ZipFile(JAR) as jar:
        library = jar.extract(next(n for n in jar.namelist() if n.endswith(".so")), tmp_path)
    process = case("plain", "wait", jvm=[f"-Dgrace.library={library}"])
    with open(f"/proc/{process.pid}/maps") as maps:
        assert library in maps.read()
    assert_stops(process, 0, "flush")


def test_a_noexec_temporary_folder(spawn, tmp_path):
    mount = f"mount -t tmpfs -o noexec none {tmp_path}"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    require(subprocess.run([*private, mount]).returncode == 0, "a mount namespace")
    command = java_command("tests/java/Exits.java", f"-Djava.io.tmpdir={tmp_path}")
    process = spawn(*private, f'{mount} && exec "$@"', "sh", *command, "plain", "wait")
    process.expect("up")
    assert_stops(process, 0, "flush")
