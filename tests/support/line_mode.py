"""Line mode in a real pseudo-terminal."""

from support.terminal import Terminal


class LineMode(Terminal):
    def __init__(self, world, *arguments, term="xterm"):
        plain = [] if term == "dumb" else ["--plain"]  # a dumb terminal must not need the flag
        super().__init__(world, *plain, *arguments, term=term)

    def at_prompt(self):
        self.process.expect(r"[\n\rm]>[ \x08\x1b]")
