"""What host.c calls."""

import actor


def run(script):
    actor.run(script.split())
