"""The manual and the command line's help say what the product has."""

import re
from pathlib import Path

from support import references

ROOT = Path(__file__).parents[1]


def test_the_references_are_current():
    stale = [
        page.name for page, text in references.pages().items() if page.read_text("utf-8") != text
    ]
    assert not stale, (
        f"docs/reference has old {', '.join(stale)}. Run `make reference`, "
        "which is: .venv/bin/python -P tests/support/references.py"
    )


def test_links_in_the_manual_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
        return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

    broken = []
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_help_on_the_command_line_is_about_the_command_named(world):
    forms = world.run("kb", "add", "--help").stdout
    assert "kb import [path]" in forms and "memory" not in forms
    assert not (world.work / ".a3s").exists()
    assert "--output-schema FILE" in world.run("help", "exec").stdout
