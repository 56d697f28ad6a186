"""What every language must do alike. The scripts are explained in actors/README.md."""

from dataclasses import dataclass
from signal import SIGHUP, SIGINT, SIGTERM
from typing import Optional

TELL = object()
WAIT = "watch; say up; wait; exit status"


@dataclass
class Scenario:
    name: str
    # Scripts, separated by semicolons.
    script: str
    # The lines of stdout after `up`, separated by semicolons.
    out: str
    # Negative for death by a signal.
    status: int
    # What the test does once it has read `up`: a signal to send, a line to await, or TELL.
    drive: tuple = (SIGTERM,)
    # What stderr has to mention. With none it has to be empty; with None anything goes.
    err: Optional[tuple] = ()
    languages: str = "c rust python java"


A = "hook a 400 -"
FAILS = "hook a 500 -; hook bad 400 - fail"
STUCK = "deadline 1500; hook a 500 -; hook stuck 400 - hang"

CAUSES_AND_STATUSES = [
    Scenario("sigterm waited", f"{A}; {WAIT}", "a; waited 0", 0),
    Scenario("sighup waited", f"{A}; {WAIT}", "a; waited 0", 0, (SIGHUP,)),
    Scenario("sigint waited", f"{A}; {WAIT}", "a; waited 130", -SIGINT, (SIGINT,)),
    Scenario("sigterm never waited", f"{A}; say up; hang", "a", -SIGTERM),
    Scenario("sighup never waited", f"{A}; say up; hang", "a", -SIGHUP, (SIGHUP,)),
    Scenario("sigint never waited", f"{A}; say up; hang", "a", -SIGINT, (SIGINT,), None),
    Scenario("watched but returned", f"{A}; watch; say up; loop; say out", "out; a", -SIGTERM),
    Scenario("shutdown waited", f"{A}; watch; shutdown 7; {WAIT}", "a; waited 7", 7, ()),
    Scenario("shutdown never waited", f"{A}; say up; shutdown 7; hang", "a", 7, ()),
    Scenario("shutdown then return", f"{A}; watch; say up; shutdown 7", "a", 7, ()),
    Scenario("shutdown from a thread", f"{A}; say up; thread shutdown 0; hang", "a", 0, ()),
    Scenario("return from main", f"{A}; say up", "a", 0, ()),
    Scenario("exit 0", f"{A}; say up; exit 0", "a", 0, ()),
    Scenario("exit 3", f"{A}; say up; exit 3", "a", 3, ()),
    Scenario(
        "exit on a thread", f"{A}; say up; thread exit 3; hang", "a", 3, (), languages="c rust java"
    ),
    Scenario("uncaught exception", f"{A}; say up; fail", "a", 1, (), None),
    Scenario("uncaught beside a thread", f"{A}; thread hang; say up; fail", "a", 1, (), None),
    Scenario("own status after waiting", f"{A}; watch; say up; wait; exit 5", "a; waited 0", 5),
    Scenario("failed hook", f"{FAILS}; {WAIT}", "bad; a; waited 1", 1, err=('"bad"', "boom")),
    Scenario("failed hook never waited", f"{FAILS}; say up; hang", "bad; a", 1, err=('"bad"',)),
    Scenario(
        "failure beats sigint", f"{FAILS}; {WAIT}", "bad; a; waited 1", 1, (SIGINT,), ("boom",)
    ),
    Scenario(
        "failure beats shutdown", f"{FAILS}; say up; shutdown 7; hang", "bad; a", 1, (), ("boom",)
    ),
    Scenario("failure turns 0 into 1", f"{FAILS}; say up", "bad; a", 1, (), ("boom",)),
    Scenario("own status beats failure", f"{FAILS}; say up; exit 3", "bad; a", 3, (), ("boom",)),
    Scenario(
        "stuck hook never waited", f"{STUCK}; say up; hang", "stuck; a", 124, err=('"stuck"',)
    ),
    Scenario("timeout turns 0 into 124", f"{STUCK}; say up", "stuck; a", 124, (), ('"stuck"',)),
    Scenario(
        "own status beats timeout", f"{STUCK}; say up; exit 3", "stuck; a", 3, (), ('"stuck"',)
    ),
    Scenario(
        "timeout beats failure",
        f"{STUCK}; hook bad 400 - fail; {WAIT}",
        "bad; stuck; a",
        124,
        err=('"bad"', '"stuck"', "GRACE_DEADLINE"),
    ),
    Scenario(
        "stuck after waiting",
        f"deadline 1000; {A}; watch; say up; wait; hang",
        "a; waited 0",
        124,
        err=("deadline",),
    ),
    Scenario("first cause wins", f"hook a 400 - shutdown 9; {WAIT}", "a; waited 0", 0),
    Scenario(
        "stdout is flushed", f"{A}; hook b 500 - buffer kept; say up; hang", "a; b; kept", -SIGTERM
    ),
]

ORDER = [
    Scenario(
        "phases rise and the newest goes first",
        "hook logs 600 -; hook old 400 -; hook later 410 -; hook new 400 -; hook announce 100 -;"
        f"hook close 500 -; hook last 699 -; hook drain 300 -; hook stop 200 -; {WAIT}",
        "announce; stop; drain; new; old; later; close; logs; last; waited 0",
        0,
    ),
    Scenario(
        "a concurrent hook is not waited for by its own phase",
        "hook after 401 -; hook beside 400 - say besides;"
        f"hook slow 400 concurrent read , say finished; {WAIT}",
        "{slow, beside, besides}; finished; after; waited 0",
        0,
        (SIGTERM, "besides", TELL),
    ),
    Scenario(
        "a hook's own timeout",
        f"deadline 50000; {A}; hook slow 400 500 hang; {WAIT}",
        "slow; a",
        124,
        err=('"slow"', "own timeout"),
    ),
    Scenario(
        "a timed-out hook may still finish",
        f"deadline 3000; hook a 500 -; hook b 400 -; hook slow 400 - read , say finished; {WAIT}",
        "slow; b; a; finished; waited 124",
        124,
        (SIGTERM, "a", TELL),
        ('"slow"',),
    ),
    Scenario(
        "late hooks",
        "hook c 410 - hook over 400 -; hook b 400 - hook same 400 -;"
        f"hook a 300 - hook ahead 500 -; {WAIT}",
        "a; b; same; c; refused over; ahead; waited 0",
        0,
    ),
    Scenario(
        "bad phases",
        "say up; hook a 99 -; hook b 700 -; hook c -1 -",
        "refused a; refused b; refused c",
        0,
        (),
    ),
    Scenario(
        "removed hooks",
        "say up; hook gone 400 -; unregister gone; hook later 500 -;"
        "hook a 400 - unregister later , unregister a",
        "unregistered gone; a; unregistered later; busy a",
        0,
        (),
    ),
    Scenario(
        "unregister waits for a running hook",
        "hook c 500 - read; hook b 400 - read , unregister slow;"
        f"hook slow 400 concurrent nap 300 , say finished; {WAIT}",
        "{slow, b}; finished; {unregistered slow, c}; waited 0",
        0,
        (SIGTERM, "slow", TELL, "unregistered", TELL),
    ),
    Scenario(
        "phase and time before and in a hook",
        "say up; phase; remaining; hook a 410 - phase , remaining",
        "phase 0; remaining -1; a; phase 410; remaining -1",
        0,
        (),
    ),
]

EVERY_PHASE = [100, 200, 300, 400, 500, 600]


def trouble_in(phase, deed, status):
    hooks = "; ".join(f"hook p{each} {each} -" for each in EVERY_PHASE)
    out = "; ".join(f"bad; p{each}" if each == phase else f"p{each}" for each in EVERY_PHASE)
    return Scenario(
        f"{deed} in phase {phase}",
        f"deadline 1500; {hooks}; hook bad {phase} - {deed}; init; say up; hang",
        out,
        status,
        err=('"bad"',),
    )


TROUBLE = [trouble_in(p, *kind) for p in EVERY_PHASE for kind in [("hang", 124), ("fail", 1)]]

SIGNALS = [
    Scenario(
        "further sigterms change nothing",
        f"hook b 500 -; hook a 400 - read; {WAIT}",
        "a; b; waited 0",
        0,
        (SIGTERM, "a", SIGTERM, SIGTERM, SIGHUP, TELL),
    ),
    Scenario(
        "a doubled ctrl-c is one",
        f"hook b 500 -; hook a 400 - read; {WAIT}",
        "a; b; waited 130",
        -SIGINT,
        (SIGINT, SIGINT, "a", TELL),
    ),
    Scenario(
        "a deliberate second ctrl-c ends it",
        f"deadline 50000; hook b 500 -; hook a 400 - nap 1100 , say later , hang; {WAIT}",
        "a; later",
        -SIGINT,
        (SIGINT, "later", SIGINT),
        None,
    ),
    Scenario(
        "a signal during a normal exit lets the hooks finish",
        "hook b 500 -; hook a 400 - read; say up",
        "a; b",
        0,
        ("a", SIGTERM, TELL),
    ),
    Scenario(
        "a chosen deadline holds for a normal exit",
        "deadline 1000; hook a 400 - hang; say up",
        "a",
        124,
        (),
        ('"a"',),
    ),
]

THREADS = [
    Scenario(
        "where thread-locals work",
        "hook a 400 - where; say up",
        "a; on worker",
        0,
        (),
        languages="rust",
    ),
    Scenario("on the waiting thread", f"hook a 400 - where; {WAIT}", "a; on main; waited 0", 0),
    Scenario(
        "on the exiting thread",
        "hook a 400 - where; say up",
        "a; on main",
        0,
        (),
        languages="c python java",
    ),
    Scenario(
        "concurrent on a worker",
        f"hook a 400 concurrent where; {WAIT}",
        "a; on worker; waited 0",
        0,
    ),
    Scenario(
        "on a worker when main is stuck",
        f"deadline 1500; hook a 500 - where; hook stuck 400 - hang; {WAIT}",
        "stuck; a; on worker",
        124,
        err=('"stuck"',),
    ),
    Scenario(
        "a watching main thread holds drain back",
        "hook stop 200 -; hook drain 300 -; watch; say up; loop; read; say out; wait; exit status",
        "stop; out; drain; waited 0",
        0,
        (SIGTERM, "stop", TELL),
    ),
    Scenario(
        "a main thread that watches and never comes",
        f"deadline 1500; {A}; watch; say up; hang",
        "a",
        124,
        err=("main thread", "never came to wait"),
    ),
    Scenario(
        "exit inside a hook",
        "hook b 500 -; hook a 400 - exit 3; say up; hang",
        "a; b",
        3,
        err=('"a"',),
        languages="c java",
    ),
]

WORK = [
    Scenario(
        "work finishes before drain",
        "hook stop 200 -; hook drain 300 -; watch; thread work say up , read , say done; wait",
        "stop; done; drain; waited 0",
        0,
        (SIGTERM, "stop", TELL),
    ),
    Scenario(
        "new work is refused from stop on and continued work from flush on",
        "hook a 100 - work say in; hook b 200 concurrent work say in;"
        f"hook c 300 concurrent continue say in; hook d 400 concurrent continue say in; {WAIT}",
        "a; in; b; refused work; c; in; d; refused work; waited 0",
        0,
    ),
    Scenario(
        "work continued in drain holds flush back",
        f"{A}; hook drain 300 - thread continue say begun , nap 300 , say done;"
        f"hook held 310 - read; {WAIT}",
        "drain; {held, begun, done}; a; waited 0",
        0,
        (SIGTERM, "begun", TELL),
    ),
    Scenario(
        "endless work cannot use up flush's time",
        f"deadline 2000; {A}; watch; thread work say up , hang; wait; exit status",
        "a; waited 124",
        124,
        err=("in-flight work", "1 unfinished"),
    ),
    Scenario("an exiting thread's own work", f"{A}; say up; work exit 0", "a", 0, ()),
    Scenario(
        "work on another thread holds a normal exit",
        f"{A}; hook stop 200 -; thread work say up , nap 500 , say done; read",
        "{stop, done}; a",
        0,
        (TELL,),
    ),
    Scenario(
        "the delay keeps serving",
        "deadline 50000; delay 1000; hook announce 100 -; hook stop 200 -;"
        f"thread read , work phase; {WAIT}",
        "announce; phase 100; stop; waited 0",
        0,
        (SIGTERM, "announce", TELL),
    ),
    Scenario(
        "only sigterm is delayed",
        f"deadline 500000; delay 400000; {A}; {WAIT}",
        "a; waited 0",
        0,
        (SIGHUP,),
    ),
]

SCENARIOS = CAUSES_AND_STATUSES + ORDER + TROUBLE + SIGNALS + THREADS + WORK
