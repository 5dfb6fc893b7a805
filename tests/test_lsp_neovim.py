"""The language server under Neovim's own client, set up as the manual says."""

import json
import re
import subprocess
from pathlib import Path

from support.programs import ROOT, needs, program
from support.scripted_model import call, say
from support.world import A3S

STEPS = """
vim.cmd.edit("a.py")
vim.bo.filetype = "python"
local source = vim.api.nvim_get_current_buf()
local function wait(condition) assert(vim.wait(60000, condition), "it never came true") end
wait(function() return #vim.lsp.get_clients({ bufnr = source }) == 1 end)

local said = {}
vim.lsp.handlers["window/showMessage"] = function(_, shown) table.insert(said, shown.message) end
vim.ui.select = function(items, _, choose) choose(items[1], 1) end
local function act(title)
  local before = #said
  vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title:find(title) end })
  wait(function() return #said > before end)
end

vim.api.nvim_buf_set_lines(source, 1, 1, false, { 't = "é😀" + nmae' })
act("Review this file")
local finding = vim.diagnostic.get(source)[1]
vim.api.nvim_win_set_cursor(0, { finding.lnum + 1, finding.col })
act("Fix: Misspelt")
local left = #vim.diagnostic.get(source)
act("Write tests for this file")
local function lines(buffer) return vim.api.nvim_buf_get_lines(buffer, 0, -1, false) end
local seen = { column = finding.col, left = left, said = said }
seen.source, seen.shown = lines(source), lines(0)
io.stdout:write(vim.json.encode(seen))
"""


@needs("nvim")
def test_review_fix_and_write_tests(world):
    world.git("init", "-q")
    (world.root / ".a3s").mkdir()  # as in a home folder, which must not become the workspace
    source = world.write("a.py", "name = 1\r\n")
    set_up = re.search(r"```lua\n(.*?)```", (ROOT / "docs/lsp.md").read_text(), re.DOTALL)[1]
    (script := world.root / "steps.lua").write_text(set_up + STEPS)
    finding = {"line": 2, "quote": "nmae", "severity": "error", "message": "Misspelt"}
    world.model.play(
        [
            say(json.dumps({"findings": [finding]})),
            call("edit", file_path="a.py", old_string="nmae", new_string="name"),
            say("Fixed."),
            call("write", file_path="test_a.py", content="import a\nassert a\n"),
            call("edit", file_path="test_a.py", old_string="assert a", new_string="assert a.t"),
            say("Written."),
        ]
    )
    done = subprocess.run(
        [program("nvim"), "--clean", "--headless", "-n", "-l", script],
        cwd=world.work,
        env=world.env | {"PATH": f"{Path(A3S).parent}:{world.env['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "column": len('t = "é😀" + '.encode()),
        "left": 0,
        "said": ["Review of a.py: 1 finding.", "Fixed.", "Written."],
        "source": ["name = 1", 't = "é😀" + name'],
        "shown": ["import a", "assert a.t"],
    }
    assert source.read_bytes() == b"name = 1\r\n"
    assert "Created test_a.py" in world.model.requests[-1].body.decode()
