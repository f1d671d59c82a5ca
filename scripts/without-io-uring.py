#!/usr/bin/env python3
"""Runs a command with io_uring blocked by a seccomp filter, as Docker's default profile does.

Usage: scripts/without-io-uring.py COMMAND...
"""

import ctypes
import errno
import os
import struct
import sys

# io_uring's three calls have these numbers on x86-64 and on Arm alike.
IO_URING_SETUP, IO_URING_REGISTER = 425, 427
LOAD_WORD, JUMP_IF_AT_LEAST, JUMP_IF_ABOVE, RETURN = 0x20, 0x35, 0x25, 0x06
FAIL_WITH, ALLOW = 0x0005_0000, 0x7FFF_0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
# Each is an operation, the steps to skip if it holds and if it does not, and its operand.
STEPS = [
    (LOAD_WORD, 0, 0, 0),
    (JUMP_IF_AT_LEAST, 0, 2, IO_URING_SETUP),
    (JUMP_IF_ABOVE, 1, 0, IO_URING_REGISTER),
    (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]


def prctl(option: int, first: int, second: int = 0) -> None:
    arguments = map(ctypes.c_ulong, (first, second, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments) != 0:
        sys.exit(f"cannot set a seccomp filter: {os.strerror(ctypes.get_errno())}")


def main(command: list[str]) -> None:
    steps = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in STEPS))
    program = ctypes.create_string_buffer(struct.pack("HP", len(STEPS), ctypes.addressof(steps)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
