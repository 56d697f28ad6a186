from signal import SIGTERM


def assert_ends(process, status, out, *complaints):
    """`out` is stdout after `up`, split at semicolons. With no complaints, stderr is empty."""
    actual = process.wait()
    assert (actual, "; ".join(process.out[1:])) == (status, out), process.stderr
    assert [text for text in complaints if text not in process.stderr] == [], process.stderr
    assert complaints or process.stderr == ""


def assert_stops(process, status, out, *complaints):
    process.signal(SIGTERM)
    assert_ends(process, status, out, *complaints)
