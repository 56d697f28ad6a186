import pytest

PROGRAM = "Scopes"
CASES = [
    "reportCanBeInspected",
    "stuckHookHasItsStack",
    "realHooksAreLeftAlone",
    "manyScopesAreIndependent",
    "closingEndsConsumers",
    "removedHooksAreLetGo",
    "badInputIsNamed",
]


@pytest.mark.parametrize("name", CASES)
def test_the_case_passes_and_a_real_stop_still_works(case, name):
    process = case(name, jvm=["-Xcheck:jni"])
    assert (process.stop(), process.out) == (0, ["up", "real"]), process.stderr
