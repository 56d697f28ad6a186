"""The Python actor: see README.md."""

import sys
import threading
import time

import grace

hooks = {}
status = 0


def say(line):
    # One write, so that the lines of two threads cannot mix.
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def add_hook(name, phase, option, *body):
    def hook():
        say(name)
        run(body)

    timeout = int(option) / 1000 if option.isdigit() else None
    try:
        hooks[name] = grace.register_hook(hook, name, int(phase), timeout, option == "concurrent")
    except (ValueError, grace.ShuttingDown):
        say(f"refused {name}")


def remove_hook(name):
    try:
        hooks[name].unregister()
    except grace.HookRunning:
        say(f"busy {name}")
    else:
        say(f"unregistered {name}")


def run_as_work(body, accepted):
    try:
        with grace.work(accepted):
            run(body)
    except grace.ShuttingDown:
        say("refused work")


def wait():
    global status
    status = grace.wait()
    say(f"waited {status}")


def hang():
    while True:
        time.sleep(1000)


def fail():
    raise RuntimeError("boom")


def loop():
    while grace.keep_running():
        grace.sleep(100)


def where():
    say("on main" if threading.current_thread() is threading.main_thread() else "on worker")


def remaining():
    left = grace.remaining()
    say(f"remaining {-1 if left is None else round(left * 1000)}")


PLAIN = {
    ",": lambda: None,
    "read": lambda: sys.stdin.buffer.raw.readline(),
    "hang": hang,
    "fail": fail,
    "wait": wait,
    "init": grace.init,
    "watch": grace.watch,
    "ready": grace.ready,
    "loop": loop,
    "where": where,
    "phase": lambda: say(f"phase {int(grace.phase())}"),
    "remaining": remaining,
}
WITH_A_WORD = {
    "say": say,
    "buffer": print,
    "nap": lambda ms: time.sleep(int(ms) / 1000),
    "exit": lambda code: sys.exit(status if code == "status" else int(code)),
    "unregister": remove_hook,
    "shutdown": lambda code: grace.shutdown(int(code)),
    "deadline": lambda ms: grace.init(deadline=int(ms) / 1000),
    "delay": lambda ms: grace.init(delay=int(ms) / 1000),
}
WITH_A_BODY = {
    "thread": lambda body: threading.Thread(target=run, args=[body], daemon=True).start(),
    "hook": lambda rest: add_hook(*rest),
    "work": lambda body: run_as_work(body, accepted=False),
    "continue": lambda body: run_as_work(body, accepted=True),
}


def run(script):
    words = iter(script)
    for command in words:
        if command in WITH_A_BODY:
            WITH_A_BODY[command](list(words))
        elif command in WITH_A_WORD:
            WITH_A_WORD[command](next(words))
        else:
            PLAIN[command]()


for argument in sys.argv[1:]:
    run(argument.split())
