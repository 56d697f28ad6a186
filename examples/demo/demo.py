"""`make demo`: builds the host, sends it SIGTERM while it is busy, and reads its files back."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from embedding import compiler_flags, java_home, linker_flags

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"


def build(folder: Path) -> None:
    grace = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgrace"]
    host = [
        "cc",
        "-o",
        f"{folder}/host",
        f"{HERE}/host.c",
        *compiler_flags(),
        *grace,
        *linker_flags(),
    ]
    subprocess.run(host, check=True)
    outbox = ["-cp", f"{BUILD}/java/grace.jar", "-d", str(folder), f"{HERE}/Outbox.java"]
    subprocess.run([f"{java_home()}/bin/javac", "-XDstringConcat=inline", *outbox], check=True)


def saved(folder: Path) -> dict[str, list[str]]:
    def lines(name: str) -> list[str]:
        return (folder / name).read_text().splitlines() if (folder / name).exists() else []

    with closing(sqlite3.connect(folder / "ledger.db")) as database:
        committed = [text for (text,) in database.execute("select text from records")]
    return {"C": lines("journal.txt"), "Python": committed, "Java": lines("outbox.txt")}


def counts(folder: Path) -> str:
    return ", ".join(f"{language} {len(records)}" for language, records in saved(folder).items())


def demonstrate(folder: Path) -> bool:
    environment = {
        **os.environ,
        "PYTHONHOME": sys.base_prefix,
        "PYTHONPATH": f"{ROOT}/bindings/python:{HERE}",
        "CLASSPATH": f"{BUILD}/java/grace.jar:{folder}",
        "GRACE_REPORT": "report.json",
    }
    with subprocess.Popen(
        ["./host"], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as host:
        assert host.stdout
        try:
            host.stdout.readline()
            print(
                f"Process {host.pid} holds C, Python and Java, and has taken 200 records or more."
            )
            print(f"On disk so far: {counts(folder)}\n\nkill -TERM {host.pid}\n")
        finally:
            host.terminate()
        *hooks, last = host.stdout.read().splitlines()
    accepted = [f"record {number + 1}" for number in range(int(last.split()[1]))]
    is_whole = all(records == accepted for records in saved(folder).values())
    print(*hooks, sep="\n")
    print(f"\nExit status {host.returncode}. Accepted {len(accepted)}; on disk: {counts(folder)}.")
    is_clean = is_whole and host.returncode == 0 and not (folder / "lock").exists()
    print(
        "Nothing was lost, and the lock is free.\n" if is_clean else "THE DEMO FAILED.\n",
        flush=True,
    )
    subprocess.run([BUILD / "bin/grace", "report", folder / "report.json"], check=True)
    return is_clean


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch))
        sys.exit(not demonstrate(Path(scratch)))
