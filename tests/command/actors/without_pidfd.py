"""Runs a command under a seccomp profile that refuses pidfds, as older container runtimes do."""

import ctypes
import errno
import os
import struct
import sys

PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x50000, 0x7FFF0000
SET_SECCOMP, FILTER_MODE, SET_NO_NEW_PRIVS = 22, 2, 38

rules = [
    (LOAD, 0, 0, 0),
    (JUMP_IF_EQUAL, 2, 0, PIDFD_OPEN),
    (JUMP_IF_EQUAL, 1, 0, PIDFD_SEND_SIGNAL),
    (RETURN, 0, 0, ALLOW),
    (RETURN, 0, 0, FAIL | errno.EPERM),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER_MODE, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
try:
    os.pidfd_open(os.getpid())
except PermissionError:
    os.execvp(sys.argv[1], sys.argv[1:])
sys.exit("pidfds still work")
