"""Limits this process, then runs the code on standard input. Arguments: bytes of memory, seconds."""

import ctypes
import errno
import os
import resource
import signal
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
NO_NEW_PRIVILEGES = 38
EXECUTE, WRITE_FILE, READ_FILE, READ_FOLDER = 1, 2, 4, 8
SYSTEM_FOLDERS = ["/usr", "/lib", "/lib64", "/bin", "/nix/store", "/etc/ssl", "/etc/fonts"]
FILE_BYTES = 256 << 20
SET_SECCOMP, FILTER, IO_URING_SETUP = 22, 2, 425
LOAD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, DENY = 0x7FFF0000, 0x00050000 | errno.EACCES
OTHER_ABI = 0x40000000
# The kernel's number for each architecture, and for its socket call.
SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


def forbid_sockets() -> None:
    """Refuses new sockets, since Landlock lets UDP and Unix sockets through."""
    if os.uname().machine not in SOCKET_CALLS or sys.maxsize < 1 << 32:
        return
    architecture, socket_call = SOCKET_CALLS[os.uname().machine]
    steps = [
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 0, 5, architecture),
        (LOAD, 0, 0, 0),
        (JUMP_IF_AT_LEAST, 3, 0, OTHER_ABI),
        (JUMP_IF_EQUAL, 2, 0, socket_call),
        (JUMP_IF_EQUAL, 1, 0, IO_URING_SETUP),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, DENY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    libc.prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def confine() -> None:
    """With Landlock, leaves only the current folder to write in, the system and Python to read, and no TCP."""
    libc = ctypes.CDLL(None, use_errno=True)
    version = libc.syscall(CREATE_RULESET, None, 0, 1)
    if version < 1:
        return
    everything = (1 << (12 + min(version, 3))) - 1
    network = 3 if version >= 4 else 0
    signals_and_sockets = 3 if version >= 6 else 0
    handled = struct.pack("QQQ", everything, network, signals_and_sockets)
    ruleset = libc.syscall(CREATE_RULESET, handled, len(handled), 0)
    readable = [*SYSTEM_FOLDERS, sys.prefix, sys.base_prefix, *sys.path]
    rules = {path: EXECUTE | READ_FILE | READ_FOLDER for path in readable if os.path.isdir(path)}
    rules |= {".": everything, "/dev/null": READ_FILE | WRITE_FILE, "/dev/urandom": READ_FILE}
    for path, access in rules.items():
        folder = os.open(path, os.O_PATH)
        libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", access, folder), 0)
        os.close(folder)
    if libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) or libc.syscall(RESTRICT_SELF, ruleset, 0):
        sys.exit("cannot confine Python: " + os.strerror(ctypes.get_errno()))


def main() -> None:
    memory, seconds = map(int, sys.argv[1:])
    signal.alarm(seconds)  # Ends the code even if its worker has been killed.
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_BYTES, FILE_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        confine()
        forbid_sockets()
    code = compile(sys.stdin.read(), "<code>", "exec")
    exec(code, {"__name__": "__main__"})


main()
