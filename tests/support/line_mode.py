"""Line mode in a real pseudo-terminal."""

import io
import re

import pexpect
import psutil

from support.terminal import spawn
from support.world import A3S

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\r")


class LineMode:
    def __init__(self, world, *arguments, term="xterm", columns=100):
        # Nothing here answers when asked where the cursor is.
        env = {**world.env, "TERM": term, "PROMPT_TOOLKIT_NO_CPR": "1"}
        plain = [] if term == "dumb" else ["--plain"]  # a dumb terminal must not need the flag
        command = [A3S, "code", *plain, *arguments]
        self.process = spawn(world, command, env, 40, columns, encoding="utf-8")
        self.process.logfile_read = self._output = io.StringIO()

    @property
    def raw(self):
        return self._output.getvalue()

    @property
    def text(self):
        return _ESCAPE.sub("", self.raw)

    @property
    def server(self):
        return psutil.Process(self.process.pid).children()[0]

    def see(self, *texts):
        for text in texts:
            self.process.expect_exact(text)

    def press(self, keys):
        self.process.send(keys)

    def answer(self, question, line):
        self.see(question)
        self.press(line + "\r")

    def at_prompt(self):
        self.process.expect(r"[\n\rm]>[ \x08\x1b]")

    def enter(self, line):
        self.at_prompt()
        self.press(line + "\r")

    def leave(self):
        self.enter("/exit")
        assert self.exit_code() == 0

    def exit_code(self):
        self.process.expect(pexpect.EOF)
        self.echoes = self.process.getecho()
        assert "Traceback" not in self.raw, self.text
        return self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        print(self.text)
        self.process.close(force=True)
