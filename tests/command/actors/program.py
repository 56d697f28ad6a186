"""A program without the library. It says what happens to it, and cleans up on a signal."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

parser = argparse.ArgumentParser()
parser.add_argument("--name", default="program")
parser.add_argument("--status", type=int, default=0)
parser.add_argument("--notify", action="store_true", help="send READY=1, and progress in a stop")
parser.add_argument("--start-gate", help="become ready once this file exists")
parser.add_argument("--gate", help="finish the cleanup once this file exists")
parser.add_argument("--child", help="a shell command to start, and to leave behind")
parser.add_argument("--daemon", action="store_true", help="fork twice first")
options = parser.parse_args()

STOPS = {signal.SIGTERM, signal.SIGINT}
OTHERS = {signal.SIGHUP, signal.SIGUSR1, signal.SIGQUIT, signal.SIGRTMIN + 2}


def say(text):
    os.write(1, f"{options.name} {text}\n".encode())


def notify(message):
    if options.notify:
        with (
            socket.socket(type=socket.SOCK_DGRAM, family=socket.AF_UNIX) as sender,
            suppress(OSError),
        ):
            sender.sendto(message.encode(), os.environ["NOTIFY_SOCKET"].replace("@", "\0", 1))


def pass_gate(path):
    while path and not os.path.exists(path):
        time.sleep(0.005)


if options.daemon:
    parents_gone, held = os.pipe()
    for _ in range(2):
        if os.fork():
            os._exit(0)
        os.setsid()
    os.close(held)
    os.read(parents_gone, 1)
if options.child:
    subprocess.Popen(f"exec {options.child}", shell=True)
pass_gate(options.start_gate)
signal.pthread_sigmask(signal.SIG_BLOCK, STOPS | OTHERS)
with open(f"{options.name}.started", "a") as started:
    print(os.getpid(), file=started)
say(f"ready {os.getpid()}")
notify("READY=1")
while (number := signal.sigwait(STOPS | OTHERS)) not in STOPS:
    say(f"got {int(number)}")
say(f"stopping on {number.name}")
notify("STOPPING=1\nSTATUS=flushing the \x1b[1mcache")
subprocess.run(["echo", options.name, "child ran"], check=True)
pass_gate(options.gate)
if signal.sigpending() & STOPS:
    say("was signalled again")
say("done")
sys.exit(options.status)
