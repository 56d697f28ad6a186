import sys

import grace


@grace.hook(phase=grace.Phase.FLUSH)
def save_cache() -> None:
    print("saved the cache")


while grace.keep_running():
    print("working", flush=True)
    grace.sleep(1)
sys.exit(grace.wait())
