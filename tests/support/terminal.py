"""A program in a pseudo-terminal of its own."""

import os
import signal
import termios

import pexpect
from pexpect.fdpexpect import fdspawn

from support import warm
from support.world import A3S, PATIENCE


def spawn(world, command, env, rows, columns, **options):
    options |= {"cwd": world.work, "env": env, "dimensions": (rows, columns), "timeout": PATIENCE}
    if command[0] == A3S and world.is_warm(env):
        return _Warm(command, **options)
    process = pexpect.spawn(command[0], command[1:], **options)
    process.delaybeforesend = None
    return process


class _Warm(fdspawn):
    """What tests use of `pexpect.spawn`."""

    def __init__(self, command, cwd, env, dimensions, **options):
        ours, theirs = os.openpty()
        super().__init__(ours, **options)
        self.setwinsize(*dimensions)
        with open(theirs, "r+b", 0) as terminal:
            streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
            process = warm.Process(command, cwd=cwd, env=env, **streams)
        self.pid, self.wait, self.kill = process.pid, process.wait, process.send_signal

    def setwinsize(self, rows, columns):
        termios.tcsetwinsize(self.child_fd, (rows, columns))

    def getecho(self):
        return bool(termios.tcgetattr(self.child_fd)[3] & termios.ECHO)

    def close(self, force=True):
        super().close()  # which hangs up on it
        try:
            self.wait()
        finally:
            self.kill(signal.SIGKILL)
