"""The C library and the command, installed outside the checkout."""

import os
import re
import shutil
import subprocess
import tarfile

import pytest
from harness import ROOT, require_program

HELLO = ROOT / "examples/hello/hello.c"
PUBLIC = """
accept adopt fail fd init keep_running listen phase readable ready register_hook register_hook_ex
remaining_ms set_deadline set_delay set_signals shutdown signal sleep strerror try_accept
unregister_hook wait watch work_begin work_continue work_count work_end
"""
FOR_BINDINGS = """
accept attach consumer_close consumer_idle consumer_open exit_now explain idle_ms leave main_thread
next own_threads readable register retire assign_role scope_close scope_open scope_report scope_stop
sleep state stop_fd stop_listening unadopted unregister wait warn work_refused
"""

# They share the build folder, so they take turns.
pytestmark = pytest.mark.xdist_group("make")


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged with DESTDIR, so it lies somewhere else than PREFIX said."""
    stage = tmp_path_factory.mktemp("stage")
    run("make", "-C", ROOT, "install", "PREFIX=/opt/grace", f"DESTDIR={stage}")
    return stage / "opt/grace"


def assert_stops_cleanly(spawn, *command, **options):
    process = spawn(*command, **options)
    process.expect("working")
    assert (process.stop(), process.out[-1], process.stderr) == (0, "saved the cache", "")


def test_pkg_config_builds_a_program(spawn, prefix, tmp_path):
    env = {**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = run(require_program("pkg-config"), "--cflags", "--libs", "grace", env=env).split()
    run("cc", HELLO, *flags, "-o", tmp_path / "hello")
    assert "[libgrace.so.0]" in run("readelf", "-d", tmp_path / "hello")
    assert_stops_cleanly(
        spawn, prefix / "bin/grace", "run", "--", "./hello", env={"LD_LIBRARY_PATH": prefix / "lib"}
    )


def test_cmake_builds_shared_and_static_programs(spawn, prefix, tmp_path):
    shutil.copy(HELLO, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.13)
        project(hello C)
        find_package(grace 0.1 REQUIRED)
        add_executable(shared hello.c)
        target_link_libraries(shared grace::grace)
        add_executable(static hello.c)
        target_link_libraries(static grace::static)
    """)
    run(
        require_program("cmake"),
        "-S",
        tmp_path,
        "-B",
        tmp_path / "out",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", tmp_path / "out")
    assert "libgrace" not in run("readelf", "-d", tmp_path / "out/static")
    for program in "out/shared", "out/static":
        assert_stops_cleanly(spawn, program)


@pytest.mark.parametrize(
    ("library", "table"), [("libgrace.so", "--dynamic"), ("libgrace.a", "--extern-only")]
)
def test_the_exported_symbols_are_these(prefix, library, table):
    exported = re.findall(
        r"^\w+ \w (\S+)$", run("nm", "--defined-only", table, prefix / "lib" / library), re.M
    )
    expected = [f"grace_{name}" for name in PUBLIC.split()]
    assert sorted(exported) == sorted(
        expected + [f"grace_binding_{name}" for name in FOR_BINDINGS.split()]
    )


@pytest.mark.parametrize(
    ("header", "compiler"),
    [
        ("grace.h", "cc -xc -std=c99"),
        ("grace.h", "c++ -xc++ -std=c++17"),
        ("grace.hpp", "c++ -xc++ -std=c++17"),
    ],
)
def test_each_header_compiles_alone(prefix, header, compiler):
    strict = "-pedantic-errors -Wall -Wextra -Wconversion -Werror -fsyntax-only".split()
    assert (
        run(*compiler.split(), *strict, f"-I{prefix}/include", "-", input=f"#include <{header}>\n")
        == ""
    )


def test_the_manual_has_every_function_and_says_if_it_blocks_and_is_signal_safe(prefix):
    page = (prefix / "share/man/man3/grace.3").read_text()
    for name in PUBLIC.split():
        [entry] = [
            entry for entry in page.split(".TP\n") if f"grace_{name}(" in entry.split("\n")[0]
        ]
        assert re.search("Does not block|Blocks", entry) and re.search("[Ss]ignal-safe", entry)
    assert "restart" in (prefix / "share/man/man1/grace.1").read_text()


def test_one_version_throughout(prefix):
    version = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)[1]
    assert run(prefix / "bin/grace", "--version").split() == ["grace", version]
    assert f"Version: {version}\n" in (prefix / "lib/pkgconfig/grace.pc").read_text()
    assert f"## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_uninstall_leaves_no_file(prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    assert (copy / "share/java/grace.jar").exists() and (
        copy / "share/zsh/site-functions/_grace"
    ).exists()
    run("make", "-C", ROOT, "uninstall", f"PREFIX={copy}")
    assert [path for path in copy.rglob("*") if not path.is_dir()] == []


def test_the_archive_needs_no_rust(spawn, tmp_path):
    run("make", "-C", ROOT, "dist")
    with tarfile.open(
        max((ROOT / "dist").glob("grace-*-linux-*.tar.gz"), key=os.path.getmtime)
    ) as archive:
        top = tmp_path / archive.getnames()[0]
        run("tar", "-xf", archive.name, "-C", tmp_path)
    run("cc", HELLO, f"-I{top}/include", top / "lib/libgrace.a", "-o", tmp_path / "hello")
    assert_stops_cleanly(spawn, top / "bin/grace", "run", "--", "./hello")
