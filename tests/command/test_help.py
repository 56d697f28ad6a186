"""The help, the man pages and the completions."""

import shlex

import pytest

SUBCOMMANDS = ["run", "start", "restart", "stop", "wait", "status", "drill", "report"]


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_each_help_ends_with_an_example_of_its_own_options(grace, name):
    *text, heading, example = grace(name, "--help").out
    words = shlex.split(example)
    assert (heading, words[:2]) == ("Example:", ["grace", name])
    assert all(word in "".join(text) for word in words if word.startswith("--"))


def test_man_pages_and_completions_are_generated(grace, spawn, tmp_path):
    grace("generate", "out")
    pages = {"grace.1", *(f"grace-{name}.1" for name in SUBCOMMANDS)}
    completions = {"grace.bash", "_grace", "grace.fish"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == pages | completions
    script = 'COMP_WORDS=(grace st); COMP_CWORD=1; _grace grace st grace; echo "${COMPREPLY[@]}"'
    spawn("bash", "-c", f". out/grace.bash; {script}").expect("start stop status")
