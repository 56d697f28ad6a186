import sys

import grace


@grace.hook
def save() -> None:
    print("saved")


print("running; press Ctrl+C or send SIGTERM", flush=True)
sys.exit(grace.wait())
