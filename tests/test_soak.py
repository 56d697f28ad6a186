"""Stops at seeded random moments, from the first instruction to the last. `make soak` runs more."""

import collections
import os
import random
import time
from signal import SIGHUP, SIGINT, SIGTERM

import pytest
from harness import Process
from languages import PYTHON_PATH, actor_command

STOPS = int(os.environ.get("SOAK_STOPS", 300))
SEED = os.environ.get("SOAK_SEED", "1")
# A JVM takes a hundred times as long to start as a C program.
PERCENT = {"c": 35, "rust": 10, "python": 30, "java": 15, "mixed": 10}
ENDINGS = [
    ["watch", "wait", "exit status"],
    ["loop", "wait", "exit status"],
    ["hang"],
    ["nap 2"],
    ["nap 2", "exit 3"],
    ["thread nap 2 , shutdown 4", "hang"],
]
# Before a runtime has set itself up, SIGINT is its business: a traceback, or an error from a JVM.
SIGNALS = {"c": [SIGTERM, SIGHUP, SIGINT], "rust": [SIGTERM, SIGHUP, SIGINT]}


def random_scripts(chance, language):
    scripts = []
    for number in range(chance.randint(3, 6)):
        inside = chance.choice(["", "python ", "java "]) if language == "mixed" else ""
        phase, body = chance.choice([100, 200, 300, 400, 500, 600]), chance.choice(["", "nap 1"])
        option = chance.choice(["-", "-", "-", "concurrent"])
        scripts.append(f"{inside}hook p{phase}.{number} {phase} {option} {body}".strip())
        scripts.append(f"say +p{phase}.{number}")
    return [*scripts, "thread work nap 1", "say up", *chance.choice(ENDINGS)]


def stop_once(command, signal, after_line, pause):
    process = Process(command, env={**PYTHON_PATH, "GRACE_DEADLINE": 30, "GRACE_LOG": "warn"})
    try:
        if after_line:
            process.expect(after_line)
        time.sleep(pause)
        process.signal(signal)
        return process.wait(), process
    finally:
        process.close()


@pytest.mark.parametrize("language", PERCENT)
def test_no_hang_crash_lost_hook_or_doubled_hook(language):
    command = actor_command(language)
    started = time.monotonic()
    stop_once([*command, "say up", "hang"], SIGTERM, "up", 0)
    start_up = time.monotonic() - started
    for turn in range(STOPS * PERCENT[language] // 100):
        chance = random.Random(f"{SEED} {language} {turn}")
        scripts = random_scripts(chance, language)
        signal = chance.choice(SIGNALS.get(language, [SIGTERM, SIGTERM, SIGHUP]))
        after_line, longest = chance.choice([(None, start_up), ("+", start_up / 4), ("up", 0.01)])
        status, process = stop_once(
            [*command, *scripts], signal, after_line, chance.uniform(0, longest)
        )
        story = f"turn {turn}: {scripts}, {signal!r}: {status}\n{process.out}\n{process.stderr}"

        ran = [line for line in process.out if line.startswith("p")]
        refused = {line.split()[1] for line in process.out if line.startswith("refused")}
        registered = {line[1:] for line in process.out if line.startswith("+")} - refused
        assert registered <= set(ran), story
        assert set(collections.Counter(ran).values()) <= {1}, story
        assert ran == sorted(ran, key=lambda name: name.split(".")[0]), story
        # A JVM that grace has not met yet ends in its own way.
        if "Error occurred during initialization of VM" not in process.out:
            assert status in (0, 3, 4, -signal, 128 + signal), story
        assert "grace:" not in process.stderr, story
