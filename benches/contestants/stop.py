"""`stop.py HOOKS WAY`: see README.md."""

import atexit
import signal
import sys
import time

total, way = int(sys.argv[1]), sys.argv[2]
ran = first = 0


def hook() -> None:
    global ran, first
    ran += 1
    if ran == 1:
        first = time.monotonic_ns()
    if ran == total:
        print(first, ran, flush=True)


if way == "atexit":
    # What grace imports, so that both have the same modules to tear down.
    for module in sys.argv[3:]:
        __import__(module)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for _ in range(total):
        atexit.register(hook)
else:
    import grace

    for _ in range(total):
        grace.register_hook(hook, concurrent=way == "concurrent")
    if way != "sleeps":
        grace.watch()

print("ready", flush=True)
if way in ("atexit", "sleeps"):
    time.sleep(600)
sys.exit(grace.wait())
