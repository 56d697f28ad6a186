"""Made-up reports."""


def step(name, phase=400, start_ms=0, duration_ms=1, outcome="ok", **more):
    times = {"start_ms": start_ms, "duration_ms": duration_ms}
    return {"name": name, "phase": phase, **times, "outcome": outcome, **more}


def report_with(steps, **more):
    usual = {"format": 1, "cause": "SIGTERM", "sender_pid": 1, "pid": 7, "status": 0}
    times = {"deadline_ms": 9000, "duration_ms": 10}
    return {**usual, **times, "unfinished_work": 0, "steps": steps, **more}
