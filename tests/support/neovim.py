"""A headless Neovim with the plugin installed as its README says, and a user at its keys."""

import json
import re
import subprocess
from pathlib import Path

import psutil

from support.programs import ROOT, needs, program
from support.world import A3S, eventually, is_alive

PLUGIN = ROOT / "editor_extensions" / "neovim"
needs_neovim = needs("nvim")


def readme_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (PLUGIN / "README.md").read_text(), re.S)


class Neovim:
    def __init__(self, world, *files):
        self.world, self.model = world, world.model
        [install] = readme_blocks("sh")
        subprocess.run(["sh", "-ec", install], cwd=ROOT, env=world.env, check=True)
        driver = Path(__file__).with_name("neovim_driver.lua")
        self.process = subprocess.Popen(
            [program("nvim"), "--headless", "-n", "-i", "NONE", "-u", driver, *files],
            cwd=world.work,
            env={**world.env, "PATH": f"{Path(A3S).parent}:{world.env['PATH']}"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            errors="replace",
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        servers = self.servers()
        try:
            messages = self.lua("return vim.fn.execute('messages')")
            if failure:
                print(self.screen, messages, self.lua("return vim.inspect(asked)"), sep="\n")
            assert not re.search(r"\.lua:\d+:", messages + self.text("a3s://chat")), messages
        finally:
            self.process.terminate()
            self.process.communicate()
        eventually(lambda: not any(is_alive(server.pid) for server in servers))

    def servers(self):
        return psutil.Process(self.process.pid).children()

    def lua(self, code, *arguments):
        print(json.dumps([code, arguments]), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert reply["ok"], reply["value"]
        return reply.get("value")

    def keys(self, keys):
        """Returns once Neovim has handled them."""
        self.lua("_G.typed = false; press(... .. '<Cmd>lua typed = true<CR>')", keys)
        self.until("typed")

    def ex(self, line, *script):
        """Types an Ex command. Any turn that it starts, the model plays as `script`."""
        if script:
            self.model.play(script)
        self.keys(f"<C-\\><C-n>:{line.replace('<', '<lt>')}<CR>")

    def say(self, line, *script):
        """`:A3s LINE`, until the model has played all of `script` and the turn has ended."""
        expected = len(self.model.requests) + len(script)
        self.ex(f"A3s {line}", *script)
        eventually(lambda: len(self.model.requests) >= expected)
        self.until_ready()

    def until(self, expression):
        return eventually(lambda: self.lua(f"return {expression}"))

    def until_ready(self):
        self.until("require('a3s').status() == 'ready'")

    @property
    def screen(self):
        return self.lua("return screen()")

    def see(self, *texts):
        """Waits until all of these are on the screen at once."""

        def are_shown():
            shown = self.screen
            return all(text in shown for text in texts)

        eventually(are_shown)

    def text(self, name):
        return self.lua("local b = vim.fn.bufnr(...); return b > 0 and text_of(b) or ''", name)

    def question(self):
        """The prompt and the labels of the picker or input, once one is open."""
        asked = self.until("asked")
        return asked["prompt"], list(asked["labels"])

    def pick(self, start):
        labels = self.question()[1]
        self.answer(next(n for n, label in enumerate(labels, 1) if label.startswith(start)))

    def answer(self, *value):
        """With no value, leaves the question."""
        self.question()
        self.lua("_G.asked = nil; answer(...)", *value)

    @property
    def prompt(self):
        """The last user message that the model got."""
        messages = self.model.requests[-1].json()["messages"]
        content = [m["content"] for m in messages if m["role"] == "user"][-1]
        return content if isinstance(content, str) else "\n".join(p["text"] for p in content)
