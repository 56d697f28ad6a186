"""`grace drill`."""

import json
import shlex

import pytest
from command.reports import report_with, step
from command.support import GRACE, PROGRAM, PROGRAM_SH, is_alive, started
from harness import eventually
from native import compile_native

DRILL = ["drill", "--ready", "notify"]
NOTIFYING = [*PROGRAM, "--notify"]


def test_a_clean_stop_passes(grace):
    drill = grace(*DRILL, "sh", "-c", f"{PROGRAM_SH} --notify | cat")
    assert "program done" in drill.out and "Status 0: clean" in drill.out
    assert drill.out[-1].startswith("drill passed")


def test_death_by_the_signal_is_a_clean_stop(grace):
    assert "Status 143 (SIGTERM): clean" in grace("drill", "--ready", "0.1", "sleep", 600).out


@pytest.mark.parametrize("name", ["INT", " sigint ", "2"])
def test_the_signal_can_be_chosen(grace, name):
    assert "program stopping on SIGINT" in grace(*DRILL, "--signal", name, *NOTIFYING).out


def test_a_bad_status_fails(grace):
    assert "exited with status 7" in grace(*DRILL, *NOTIFYING, "--status", 7, status=1).stderr


def test_a_missed_deadline_fails_and_leaves_nothing(grace, tmp_path):
    drill = grace(*DRILL, "--timeout", "0.3", *NOTIFYING, "--gate", "never", status=124)
    assert "not over after 300 ms" in drill.stderr
    assert not is_alive(started(tmp_path)[0])


def test_a_process_left_behind_fails_and_is_stopped(grace, tmp_path):
    helper = ["--child", f"{PROGRAM_SH} --name helper", "--start-gate", "helper.started"]
    drill = grace(*DRILL, *NOTIFYING, *helper, status=1, stdin=None)
    [pid] = started(tmp_path, "helper")
    assert f"(pid {pid}) behind" in drill.stderr
    assert not is_alive(pid)


def test_a_program_that_ends_by_itself_fails(grace):
    assert "before it was ready" in grace(*DRILL, "true", status=1).stderr
    early = grace("drill", "--ready", "0", "--after", "600", "sleep", "0.5", status=1)
    assert "exited with status 0 before it was" in early.stderr


def test_a_failed_hook_fails_even_if_the_status_hides_it(grace):
    report = shlex.quote(json.dumps(report_with([step("cache", outcome="failed")])))
    write = f'printf %s {report} >"${{GRACE_REPORT/\\%p/$$}}"; exit'
    script = f"trap {shlex.quote(write)} TERM; touch up; while :; do sleep 0.05; done"
    options = {"status": 1, "env": {"GRACE_REPORT": "kept.json"}}
    drill = grace("drill", "--ready", "exec:test -e up", "bash", "-c", script, **options)
    assert "1 step failed" in drill.stderr
    assert "Status 0: 1 step failed" in grace("report", "kept.json").out
    assert any("cache" in line and "failed" in line for line in drill.out)


def test_the_report_of_a_program_with_the_library_is_drawn(grace):
    actor = compile_native("tests/actors/actor.c")
    hooks = ["hook cache 400 - nap 1", "hook database 500 - fail"]
    drill = grace(*DRILL, actor, *hooks, "ready", "wait", "exit status", status=1)
    drawn = [(line.split()[0], line.split()[-1]) for line in drill.out if line[:3].count(" ") == 2]
    assert drawn[-2:] == [("cache", "ok"), ("database", "failed")]


def test_a_cancelled_drill_stops_its_program(spawn, tmp_path):
    drill = spawn(GRACE, *DRILL, "--after", "600", *NOTIFYING)
    drill.expect("ready")
    drill.stop()
    eventually(lambda: not is_alive(started(tmp_path)[0]))


@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_signal_that_cannot_be_handled_is_refused(grace, name):
    assert "can handle" in grace(*DRILL, "--signal", name, *NOTIFYING, status=2).stderr


def test_the_timeline_is_of_the_program_behind_a_wrapper(grace, tmp_path):
    drill = grace(*DRILL, "sh", "-c", f"{PROGRAM_SH} --notify; true")
    assert f"stopped pid {started(tmp_path)[0]} in" in "\n".join(drill.out)
