"""Builds the native library and the `grace` command, and puts them in the wheel."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise RuntimeError("building grace needs Rust, and cargo is not on the PATH")
        root = Path(self.root)
        target = root / os.environ.get("CARGO_TARGET_DIR", "target")
        for part in (["--package", "grace-c"], ["--features", "cli", "--bin", "grace"]):
            build = ["cargo", "build", "--locked", "--release", "--target-dir", str(target)]
            subprocess.run([*build, *part], cwd=root, check=True)
        library, command = target / "release/libgrace_c.so", target / "release/grace"

        if version == "editable":
            beside_sources = root / "bindings/python/grace/libgrace.so"
            beside_sources.unlink(missing_ok=True)  # A running process may have it mapped.
            shutil.copy(library, beside_sources)
        else:
            build_data["force_include"][str(library)] = "grace/libgrace.so"
        build_data["shared_scripts"][str(command)] = "grace"

        # Nothing links against Python, so only the newest glibc symbol limits where it runs.
        needs = re.findall(rb"GLIBC_2\.(\d+)", library.read_bytes() + command.read_bytes())
        build_data["tag"] = f"py3-none-manylinux_2_{max(map(int, needs))}_{platform.machine()}"
        build_data["pure_python"] = False
