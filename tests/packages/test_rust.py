"""The crate, used from outside the checkout."""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT

pytestmark = pytest.mark.xdist_group("cargo")


def cargo(*arguments, cwd=ROOT):
    env = {**os.environ, "CARGO_TARGET_DIR": str(BUILD / "tests/cargo")}
    return subprocess.check_output(["cargo", *map(str, arguments)], cwd=cwd, env=env, text=True)


def test_cargo_package_builds_what_it_packs():
    cargo("package", "--locked", "--allow-dirty", "--features", "cli")
    assert "src/sys/guard.c" in cargo("package", "--list", "--allow-dirty")


def test_a_git_dependency_stops_cleanly_without_the_commands_dependencies(spawn, tmp_path):
    cargo("init", "--name", "hello", "--vcs", "none", cwd=tmp_path)
    cargo("add", "grace-shutdown", "--git", ROOT.as_uri(), cwd=tmp_path)
    shutil.copy(ROOT / "examples/hello/hello.rs", tmp_path / "src/main.rs")
    cargo("build", cwd=tmp_path)
    assert "clap" not in cargo("tree", cwd=tmp_path)
    process = spawn(BUILD / "tests/cargo/debug/hello")
    process.expect("working")
    assert (process.stop(), process.out[-1]) == (0, "saved the cache")


def test_cargo_install_gives_the_command(spawn, tmp_path):
    source = ["--git", ROOT.as_uri(), "grace-shutdown"]
    cargo("install", "--locked", "--debug", "--features", "cli", "--root", tmp_path, *source)
    process = spawn("bin/grace", "run", "--", "sh", "-c", "trap 'exit 5' TERM; echo up; read _")
    process.expect("up")
    assert process.stop() == 5
