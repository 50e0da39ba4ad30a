"""Running a command on a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios


def open_terminal(columns):
    """Our end, and the command's."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    return ours, theirs


def on_screen(command, columns=100, status=0, **settings):
    """All that a pipeline writes to the terminal, which gets its output and its messages."""
    ours, theirs = open_terminal(columns)
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"} | settings
    argv = ["bash", "-o", "pipefail", "-c", command]
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the other end is closed
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    assert process.returncode == status, shown
    return shown.decode().replace("\r\n", "\n")
