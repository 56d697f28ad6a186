"""How to start the actor of each language: see actors/README.md."""

import sys

from harness import BUILD, ROOT
from native import compile_native

LANGUAGES = ["c", "rust", "python", "java"]
PYTHON_PATH = {"PYTHONPATH": ROOT / "bindings/python"}


def actor_command(language):
    if language == "c":
        return [compile_native("tests/actors/actor.c")]
    if language == "rust":
        return [BUILD / "examples/actor"]
    if language == "python":
        return [sys.executable, ROOT / "tests/actors/actor.py"]
    from jvm import java_command

    return java_command("tests/actors/Actor.java")
