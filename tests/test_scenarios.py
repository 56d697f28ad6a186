import pytest
from scenarios import SCENARIOS, TELL

CASES = [
    pytest.param(language, scenario, id=f"{language}-{scenario.name.replace(' ', '_')}")
    for scenario in SCENARIOS
    for language in scenario.languages.split()
]


def assert_lines(lines, expected):
    """`expected` has lines between semicolons; `{a, b}` is two lines in either order."""
    groups = [sorted(part.strip(" {}").split(", ")) for part in expected.split(";")]
    rest = iter(lines)
    actual = [sorted(next(rest, "(missing)") for _ in group) for group in groups]
    assert actual + [[line] for line in rest] == groups


@pytest.mark.parametrize(("language", "scenario"), CASES)
def test_scenario(actor, language, scenario):
    process = actor(language, *(script.strip() for script in scenario.script.split(";")))
    process.expect("up")
    for step in scenario.drive:
        if step is TELL:
            process.tell()
        elif isinstance(step, str):
            while not process.expect(step).startswith(step):
                pass
        else:
            process.signal(step)
    status = process.wait()
    assert_lines(process.out[1:], scenario.out)
    assert status == scenario.status, process.stderr
    if scenario.err == ():
        assert process.stderr == ""
    for text in scenario.err or ():
        assert text in process.stderr
