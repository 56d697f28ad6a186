"""The distribution, built and installed outside the checkout."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from harness import BUILD, ROOT

pytestmark = pytest.mark.xdist_group("wheel")

# The packaging is under test, not the optimizer.
QUICK_CARGO = {
    "CARGO_TARGET_DIR": str(BUILD / "tests/wheel"),
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
}


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env={**os.environ, **QUICK_CARGO}, text=True)


def install(source, folder):
    python("-m", "pip", "install", "--quiet", "--target", folder, source)


def assert_stops_cleanly(spawn, site):
    hello = [sys.executable, ROOT / "examples/hello/hello.py"]
    process = spawn(site / "bin/grace", "run", "--", *hello, env={"PYTHONPATH": site})
    process.expect("working")
    assert (process.stop(), process.out[-1], process.stderr) == (0, "saved the cache", "")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist, and then the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "build", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install(wheel, folder)
    return folder


def test_one_typed_wheel_with_the_crates_version_and_no_dependencies(wheel):
    version = re.search(r'^version = "(.+)"', (ROOT / "Cargo.toml").read_text(), re.M)[1]
    assert wheel.name.startswith(f"grace_shutdown-{version}-py3-none-manylinux_2_")
    with zipfile.ZipFile(wheel) as archive:
        assert {"grace/py.typed", "grace/libgrace.so"} <= set(archive.namelist())
        assert b"Requires-Dist" not in archive.read(f"grace_shutdown-{version}.dist-info/METADATA")


def test_auditwheel_agrees_with_the_tag(wheel):
    verdict = json.loads(python("-m", "auditwheel", "show", "--json", wheel))
    assert wheel.name.endswith(f"-{verdict['overall_tag']}.whl")


def test_the_wheel_stops_cleanly_under_its_own_command(spawn, site):
    assert_stops_cleanly(spawn, site)


def test_pytest_finds_the_fixture(spawn, site, tmp_path):
    (tmp_path / "test_stop.py").write_text(
        "import grace, pytest\n"
        "@pytest.mark.parametrize('name', 'ab')\n"
        "def test_stop(grace_scope, name):\n"
        "    grace.register_hook(lambda: None, name)\n"
        "    assert [step.name for step in grace_scope.stop().steps] == [name]\n"
    )
    process = spawn(sys.executable, "-m", "pytest", "-q", env={"PYTHONPATH": site})
    process.expect("2 passed")
    assert process.wait() == 0


@pytest.mark.parametrize("source", [ROOT, f"git+{ROOT.as_uri()}"], ids=["folder", "git"])
def test_pip_installs_from_source(spawn, tmp_path, source):
    install(source, tmp_path / "site")
    assert_stops_cleanly(spawn, tmp_path / "site")
