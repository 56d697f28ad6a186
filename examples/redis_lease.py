"""A writer that holds a lease in Redis, and gives it up only after its last write.

Usage: redis_lease.py PORT
"""

import os
import queue
import sys
import threading

import grace
import redis

store = redis.Redis(port=int(sys.argv[1]), host="127.0.0.1")
events: "queue.Queue[int]" = queue.Queue(maxsize=500)


def write_events() -> None:
    for event in grace.consume(events):
        store.rpush("events", event)


def main() -> int:
    grace.watch()
    if not store.set("lease", os.getpid(), nx=True, ex=3600):
        sys.exit("somebody else holds the lease")
    grace.register_hook(lambda: store.delete("lease"), name="lease", phase=grace.Phase.CLOSE)
    grace.manage(threading.Thread(target=write_events)).start()
    accepted = 0
    while grace.keep_running():
        events.put(accepted)
        accepted += 1
    print("accepted", accepted, flush=True)
    return grace.wait()


if __name__ == "__main__":
    sys.exit(main())
