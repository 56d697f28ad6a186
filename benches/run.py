"""grace beside its peers: `make bench`, or `make bench ROWS='native guards'` for some rows."""

import os
import platform
import shutil
import sys

import command
import library

ROWS = {
    "native": library.native,
    "stops": library.stops,
    "hooks": library.hooks,
    "guards": library.guards,
    "calls": library.calls,
    "idle": library.idle,
    "connections": library.connections,
    "stop": command.stop,
    "run": command.run_,
    "restart": command.restart,
    "subcommands": command.subcommands,
}
NEEDS = {"run": "tini", "stop": "start-stop-daemon"}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(ROWS)
    for row in chosen:
        if row not in ROWS:
            sys.exit(f"no row is named {row!r}; the rows are: {' '.join(ROWS)}")
        if row in NEEDS and not shutil.which(NEEDS[row]):
            sys.exit(f"the row {row!r} needs {NEEDS[row]} on PATH")
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    print("Columns: median, quartiles, and the median over the first line's.")
    for row in chosen:
        ROWS[row]()
