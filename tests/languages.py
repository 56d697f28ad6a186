"""How to start the actor of each language: see actors/README.md."""

import functools
import runpy
import sys

from harness import BUILD, ROOT
from jvm import JAR, compile_java, java_command
from native import SHARED, compile_native

LANGUAGES = ["c", "rust", "python", "java"]
PYTHON_PATH = {"PYTHONPATH": ROOT / "bindings/python", "PYTHONUNBUFFERED": ""}


@functools.cache
def mixed_command():
    """A C actor that embeds the other two: see mixed/host.c."""
    embedding = runpy.run_path(str(ROOT / "examples/demo/embedding.py"))
    flags, libraries = embedding["compiler_flags"](), embedding["linker_flags"]()
    host = compile_native("tests/mixed/host.c", *flags, link=[*SHARED, *libraries])
    return [
        "env",
        f"PYTHONHOME={sys.base_prefix}",
        f"PYTHONPATH={ROOT}/bindings/python:{ROOT}/tests/actors:{ROOT}/tests/mixed",
        f"CLASSPATH={JAR}:{compile_java('tests/actors/Actor.java')}",
        host,
    ]


def actor_command(language):
    if language == "c":
        return [compile_native("tests/actors/actor.c")]
    if language == "rust":
        return [BUILD / "examples/actor"]
    if language == "python":
        return [sys.executable, ROOT / "tests/actors/actor.py"]
    if language == "mixed":
        return mixed_command()
    return java_command("tests/actors/Actor.java")
