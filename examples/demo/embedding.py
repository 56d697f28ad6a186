"""The flags for embedding this Python and the JDK. As a script it prints the compiler's."""

import os
import shutil
import sysconfig
from pathlib import Path


def java_home() -> Path:
    return Path(
        os.environ.get("JAVA_HOME") or Path(shutil.which("javac") or "").resolve().parents[1]
    )


def compiler_flags() -> list[str]:
    folders = [
        sysconfig.get_path("include"),
        java_home() / "include",
        java_home() / "include/linux",
    ]
    return [f"-isystem{folder}" for folder in folders]


def linker_flags() -> list[str]:
    python = sysconfig.get_config_vars()
    folders = [python["LIBDIR"], python["LIBPL"], java_home() / "lib/server"]
    flags = [flag for folder in folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
    # A static libpython has to export its symbols to extension modules.
    return [
        *flags,
        f"-lpython{python['LDVERSION']}",
        *python["LIBS"].split(),
        "-lm",
        "-rdynamic",
        "-ljvm",
    ]


if __name__ == "__main__":
    print(*compiler_flags())
