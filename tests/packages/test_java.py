"""The jar, copied outside the checkout."""

import os
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest
from harness import BUILD, ROOT
from jvm import JAR, java, jdk_tool

HELLO = ROOT / "examples/hello/Hello.java"


def run(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


@pytest.fixture
def jar(tmp_path):
    (tmp_path / "a folder").mkdir()
    return shutil.copy(JAR, tmp_path / "a folder")


def assert_stops_cleanly(process):
    process.expect("working")
    assert (process.stop(), process.out[-1], process.stderr) == (0, "saved the cache", "")


def test_on_the_class_path(spawn, jar, tmp_path):
    run(jdk_tool("javac"), "-cp", jar, "-d", tmp_path, HELLO)
    assert_stops_cleanly(spawn(*java(), "-cp", f"{jar}{os.pathsep}.", "Hello"))


def test_as_a_single_source_file(spawn, jar):
    assert_stops_cleanly(spawn(*java(), "-cp", jar, HELLO))


def test_on_the_module_path(spawn, jar, tmp_path):
    sources = [tmp_path / "module-info.java", tmp_path / "Hello.java"]
    sources[0].write_text("module app { requires grace; }")
    sources[1].write_text(f"package app;\n{HELLO.read_text()}")
    run(jdk_tool("javac"), "-p", jar, "-d", tmp_path / "app", *sources)
    modules = ["-p", f"{jar}{os.pathsep}app", "-m", "app/app.Hello"]
    assert_stops_cleanly(spawn(*java(native_access="grace"), *modules))


@pytest.mark.xdist_group("make")
def test_the_sources_the_javadoc_and_the_pom():
    built = BUILD / "java"
    products = ["grace-sources.jar", "grace-javadoc.jar", "grace.pom"]
    run("make", "-C", ROOT, *(f"build/java/{name}" for name in products))
    assert "grace/Grace.java" in zipfile.ZipFile(built / products[0]).namelist()
    assert "grace/grace/Grace.html" in zipfile.ZipFile(built / products[1]).namelist()
    version = ElementTree.parse(built / products[2]).findtext("{*}version")
    assert f'\nversion = "{version}"\n' in (ROOT / "Cargo.toml").read_text()
    assert run(jdk_tool("jar"), "--describe-module", "--file", JAR).startswith(f"grace@{version} ")


def test_the_library_exports_only_its_entry_point(tmp_path):
    with zipfile.ZipFile(JAR) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".so"))
        library = archive.extract(name, tmp_path)
    assert run("nm", "-D", "--defined-only", "--format=just-symbols", library) == "JNI_OnLoad\n"
