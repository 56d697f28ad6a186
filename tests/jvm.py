"""Compiles the tests' Java programs against the built jar."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT

JAR = BUILD / "java/grace.jar"


def jdk_tool(name):
    """A tool of the JDK under test: that of JAVA_HOME, or else the one on the PATH."""
    home = os.environ.get("JAVA_HOME")
    return str(Path(home, "bin", name)) if home else name


def java_home():
    return Path(shutil.which(jdk_tool("java"))).resolve().parent.parent


@functools.cache
def java_version():
    return int(re.search(r'JAVA_VERSION="(\d+)', (java_home() / "release").read_text())[1])


def java(*jvm_options, native_access="ALL-UNNAMED"):
    """The start of a command line. A killed JVM would leave its performance data in /tmp."""
    access = [f"--enable-native-access={native_access}"] if java_version() >= 24 else []
    return [jdk_tool("java"), *access, "-XX:-UsePerfData", *jvm_options]


def compile_java(source, class_path=()):
    """The folder of the classes built from a file under the root and its neighbours."""
    source = ROOT / source
    path = os.pathsep.join(map(str, [JAR, *class_path]))
    # Work guards are resources that their block does not mention, and Debian's jars name others.
    lint = "-Xlint:all,-try,-path"
    command = [
        jdk_tool("javac"),
        "-J-XX:TieredStopAtLevel=1",
        lint,
        "-Werror",
        "-encoding",
        "UTF-8",
    ]
    command += ["-cp", path, "-sourcepath", source.parent, source]
    inputs = [*source.parent.glob("*.java"), JAR]
    key = repr([java_home(), command, [path.stat().st_mtime_ns for path in inputs]])
    classes = BUILD / "tests" / hashlib.sha256(key.encode()).hexdigest()[:12]
    if not classes.exists():
        # Another test process may be building the same thing.
        draft = classes.with_suffix(f".{os.getpid()}")
        subprocess.run([*map(str, command), "-d", draft], check=True)
        try:
            draft.rename(classes)
        except OSError:
            shutil.rmtree(draft)
    return classes


def java_command(source, *jvm_options, class_path=()):
    """The command line that runs the class of a file under the root."""
    path = os.pathsep.join(map(str, [JAR, compile_java(source, class_path), *class_path]))
    return [*java(*jvm_options), "-cp", path, Path(source).stem]
