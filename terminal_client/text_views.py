"""The server's views as plain lines."""

import os
import shlex
import subprocess
from typing import assert_never

from a3s_acp import views
from a3s_acp.jsonrpc import Code, RpcError


def as_text(view: views.View) -> str:
    match view["type"]:
        case "document":
            return view["text"].rstrip("\n")
        case "table":
            return _aligned([view["columns"], *(row["cells"] for row in view["rows"])])
        case "picker":
            rows = [
                [f"{number}.", c["label"] + " (current)" * c.get("current", 0), c.get("detail", "")]
                for number, c in enumerate(view["choices"], 1)
            ]
            return f"{view['title']}\n{_aligned(rows)}"
        case "form":
            return f"{view['title']}: a3s code {views.form_usage(view)}"
        case "diff":
            return views.unified_diff(view["path"], view.get("oldText"), view["newText"])
        case "tree":
            return "\n".join("  " * node["depth"] + node["label"] for node in view["nodes"])
        case "link":
            return view["target"]
        case _:
            assert_never(view)


def open_in_editor(view: views.View) -> bool:
    """False if this is no file to edit, or the user has named no editor."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if view["type"] != "link" or not view["edit"] or not editor:
        return False
    if code := subprocess.call(f"{editor} {shlex.quote(view['target'])}", shell=True):
        raise RpcError(Code.FAILED, f"{editor} exited with {code}. The file is {view['target']}.")
    return True


def _aligned(rows: list[list[str]]) -> str:
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
