"""`grace report`."""

import json
import random
import re
import unicodedata

import pytest
from command.reports import report_with, step

TROUBLED = report_with(
    [
        step("http server", 200, 0, 2),
        step("in-flight work", 299, 2, 2998),
        step("cache", 400, 3000, 4650, "timed_out", stack="cache.py:12 in flush\nos.py:3 in fsync"),
        step("database", 500, 7650, 150, "failed", error="connection reset"),
    ],
    status=124,
    duration_ms=7800,
    rows=[{"name": "FLUSH", "start_ms": 3000, "cutoff_ms": 7650}],
)


PICTURE = """\
SIGTERM from pid 1 stopped pid 7 in 7.8 s
Status 124: 1 step failed, 1 step timed out
86% of the 9 s deadline used

                           0        2 s       4 s      6 s       8 s
                           ┬────────┬─────────┬────────┬─────────┬───┃ deadline
STOP                                                                 ┃
  http server        2 ms  ▏                                         ┃ ok
WORK                                                                 ┃
  in-flight work      3 s  ██████████████                            ┃ ok
FLUSH                                           cut-off 7.65 s ┊     ┃
  cache            4.65 s                ▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒┊     ┃ timed out
      cache.py:12 in flush
      os.py:3 in fsync
CLOSE                                                                ┃
  database         150 ms                                      ▓     ┃ failed
    connection reset
"""


@pytest.fixture
def draw(grace, tmp_path):
    def run(report, *arguments, encoding="utf-8", **options):
        text = report if isinstance(report, str) else json.dumps(report, indent=1)
        (tmp_path / "report.json").write_text(text, encoding=encoding)
        return grace("report", *arguments, "report.json", **options)

    return run


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def test_the_timeline_shows_steps_cut_offs_and_the_deadline(draw):
    assert draw(TROUBLED).out == PICTURE.splitlines()


def test_colour_adds_nothing_but_colour(draw):
    coloured = draw(TROUBLED, env={"CLICOLOR_FORCE": "1", "NO_COLOR": ""}).out
    assert "\x1b[31mfailed" in "".join(coloured)
    assert [re.sub("\x1b\\[[0-9;]*m", "", line) for line in coloured] == draw(TROUBLED).out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_is_the_same(draw, encoding):
    text = json.dumps(TROUBLED, indent=1).replace("\n", "\r\n")
    assert draw(text, encoding=encoding).out == draw(TROUBLED).out


def test_a_report_can_be_piped_in(draw, grace, tmp_path):
    expected = draw(TROUBLED).out
    with open(tmp_path / "report.json") as source:
        assert grace("report", "-", stdin=source).out == expected


def test_optional_fields_may_be_missing_and_unknown_ones_present(draw):
    bare = {"cause": "exit", "pid": 7, "status": 0, "duration_ms": 0, "steps": [], "extra": 1}
    assert "No deadline was running" in draw(bare).out


def test_ten_thousand_hooks_fit_a_screen_with_the_failed_and_the_slowest(draw):
    steps = [step(f"hook {n}", start_ms=n / 10, duration_ms=0.01) for n in range(10_000)]
    steps[4321].update(outcome="failed", error="disk full")
    steps[777].update(duration_ms=50)
    report = report_with(steps, duration_ms=1000)
    lines = draw(report).out
    assert len(lines) < 24
    for text in ["hook 4321", "disk full", "hook 777", "9995 more"]:
        assert any(text in line for line in lines)
    assert sum("  hook " in line for line in draw(report, "--all").out) == 10_000


def test_any_names_and_times_stay_text_within_80_columns(draw):
    rng = random.Random(1)

    def text():
        pieces = ["a", " ", "\n", "\r", "\t", "\x1b[2J", "\x9b", "\u202e", "缓存", "x" * 90]
        return "".join(rng.choices(pieces, k=rng.randrange(6)))

    def time():
        return rng.choice([0, -5, 1e-9, 0.5, 4000, 9000, 1e12, 1e308])

    for _ in range(40):
        outcomes = rng.choices(["ok", "failed", "timed_out", "skipped"], k=rng.choice([1, 5, 60]))
        steps = [
            step(text(), rng.randrange(-9, 900), time(), time(), o, error=text(), stack=text())
            for o in outcomes
        ]
        rows = [{"name": name, "start_ms": 0, "cutoff_ms": time()} for name in ["STOP", "FLUSH"]]
        deadline = rng.choice([None, 0, 9000, 2**63])
        report = report_with(steps, cause=text(), duration_ms=time(), rows=rows)
        for line in draw({**report, "deadline_ms": deadline}).out:
            assert line.isprintable() and width(line) <= 80, line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("Traceback (most recent call last):", "is not a grace report"),
        ("[]", "not a JSON object"),
        ('{"name": "left-pad"}', "missing field"),
        (json.dumps(TROUBLED)[:100], "EOF"),
        ("[" * 100_000, "is not a grace report"),
        ('{"format": 2, "all": "new"}', "has format 2, and this grace reads up to format 1"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_report_gets_a_clear_error(draw, text, cause):
    result = draw(text, status=2)
    assert "report.json" in result.stderr and cause in result.stderr
    assert result.out == []


def test_a_missing_or_endless_file_is_refused(grace):
    assert "No such file" in grace("report", "absent", status=2).stderr
    assert "over the limit" in grace("report", "/dev/zero", status=2).stderr
