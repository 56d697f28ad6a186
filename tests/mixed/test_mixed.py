"""Several languages in one process, each with its own copy of grace."""

import itertools
import json
import os
import sys
from signal import SIGHUP, SIGINT, SIGTERM

import pytest
from harness import ROOT
from jvm import JAR, compile_java, java_command, java_home
from languages import PYTHON_PATH
from native import compile_native

WAIT = ["watch", "say up", "wait", "exit status"]
PREFIXES = {"c": "", "python": "python ", "java": "java "}


def hook(language, phase, body=""):
    return f"{PREFIXES[language]}hook {language}{phase} {phase} - {body}".strip()


@pytest.mark.parametrize("order", list(itertools.permutations(PREFIXES)), ids="-".join)
def test_one_order_whichever_language_starts_first(actor, order):
    hooks = [hook(language, phase) for phase in (500, 300) for language in order]
    host = actor("mixed", *hooks, *WAIT)
    host.expect("up")
    assert (host.stop(), host.stderr) == (0, "")
    assert host.out[1:-1] == [f"{name}{phase}" for phase in (300, 500) for name in reversed(order)]


@pytest.mark.parametrize(
    ("ending", "signal", "status"),
    [
        (["hang"], SIGTERM, -SIGTERM),
        (["hang"], SIGHUP, -SIGHUP),
        ([], None, 0),
        (["exit 3"], None, 3),
    ]
    + [(["java exit 3"], None, 3), (["python shutdown 4", "hang"], None, 4)],
)
def test_every_ending_runs_every_languages_hooks(actor, ending, signal, status):
    host = actor("mixed", hook("c", 300), hook("python", 400), hook("java", 500), "say up", *ending)
    host.expect("up")
    if signal:
        host.signal(signal)
    assert (host.wait(), host.out[1:], host.stderr) == (
        status,
        ["c300", "python400", "java500"],
        "",
    )


@pytest.mark.parametrize("stuck", PREFIXES)
def test_one_deadline_whichever_language_is_stuck(actor, tmp_path, stuck):
    hooks = [hook(language, 500) for language in PREFIXES] + [hook(stuck, 400, "hang")]
    host = actor("mixed", "deadline 2500", *hooks, *WAIT, env={"GRACE_REPORT": "report.json"})
    host.expect("up")
    assert (host.stop(), host.out[2:]) == (124, ["java500", "python500", "c500"])
    steps = json.loads((tmp_path / "report.json").read_text())["steps"]
    [stack] = [step["stack"] for step in steps if step["name"] == f"{stuck}400"]
    assert {"c": "run_hook", "python": "actor.py", "java": "Actor.java"}[stuck] in stack


def test_work_in_one_language_holds_back_the_hooks_of_another(actor):
    work = "java thread work say up , read , say done"
    host = actor("mixed", hook("python", 200), hook("c", 300), "watch", work, "wait")
    host.expect("up")
    host.signal()
    host.expect("python200")
    host.tell()
    assert (host.wait(), host.out[1:]) == (0, ["python200", "done", "c300", "waited 0"])


def test_a_jvm_started_later_gives_the_signals_back(actor):
    host = actor("mixed", hook("c", 400), "jvm", "init", *WAIT)
    host.expect("up")
    assert (host.stop(), host.out[1:]) == (0, ["c400", "waited 0"])


def test_python_that_is_finalized_early_runs_its_own_hooks_only(actor):
    host = actor("mixed", hook("c", 300), hook("python", 400), "finalize", *WAIT)
    host.expect("up")
    assert (host.stop(), host.out) == (0, ["python400", "up", "c300", "waited 0"])


def test_python_that_is_finalized_during_a_stop_keeps_its_place(actor):
    hooks = [hook("c", 300), hook("python", 400), hook("c", 500)]
    host = actor("mixed", *hooks, "watch", "say up", "loop", "finalize")
    host.expect("up")
    assert (host.stop(), host.out[1:]) == (-SIGTERM, ["c300", "python400", "c500"])


@pytest.mark.parametrize("order", ["python-first", "java-first"])
@pytest.mark.parametrize(
    ("ending", "signal", "status"),
    [
        ("waits", SIGTERM, 0),
        ("waits", SIGINT, -SIGINT),
        ("sleeps", SIGTERM, -SIGTERM),
        ("returns", None, 0),
    ],
)
def test_python_hosts_a_jvm(spawn, order, ending, signal, status):
    env = {
        "CLASSPATH": f"{JAR}:{compile_java('tests/actors/Actor.java')}",
        "JAVA_HOME": java_home(),
    }
    host = spawn(
        sys.executable, ROOT / "tests/mixed/jpype_host.py", order, ending, env=env | PYTHON_PATH
    )
    host.expect("up")
    if signal:
        host.signal(signal)
    assert (host.wait(), host.out[1:]) == (status, ["python 300", "java", "python 500"]), (
        host.stderr
    )


@pytest.mark.parametrize(
    ("steps", "signal", "status", "lines"),
    [
        ("hooks PLUGIN watch up await", SIGTERM, 0, "java 300,plugin,java 500,jvm"),
        ("PLUGIN hooks watch up await", SIGTERM, 0, "java 300,plugin,java 500,jvm"),
        ("PLUGIN hooks up", None, 0, "java 300,plugin,java 500,jvm"),
        ("PLUGIN up sleep", SIGTERM, -SIGTERM, "plugin,jvm"),
        ("PLUGIN up sleep", SIGINT, -SIGINT, "plugin,jvm"),
        ("PLUGIN up", None, 0, "jvm,plugin"),
    ],
)
def test_a_jvm_hosts_a_c_library(spawn, steps, signal, status, lines):
    plugin = os.fspath(compile_native("tests/c/plugin.c", "-shared"))
    arguments = [plugin if step == "PLUGIN" else step for step in steps.split()]
    host = spawn(*java_command("tests/mixed/PluginHost.java"), *arguments)
    host.expect("up")
    if signal:
        host.signal(signal)
    assert (host.wait(), ",".join(host.out[1:]), host.stderr) == (status, lines, "")


def test_the_demo_loses_nothing(spawn):
    demo = spawn(sys.executable, ROOT / "examples/demo/demo.py")
    assert (demo.wait(), demo.stderr) == (0, "")
    languages = [line.split()[1] for line in demo.out if line[:5].strip().isdigit()][:8]
    assert languages == ["C", "Java", "Java", "C", "Python", "Python", "C", "Java"]
    assert "Nothing was lost, and the lock is free." in demo.out
