"""Our parsers on random input: the right value or an error in words, and never a crash."""

import contextlib
import difflib
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from a3s_acp.shapes import parse
from agent_server.config import acl
from agent_server.config.layer import Layer
from agent_server.config.places import Places
from agent_server.config.schema import Settings
from agent_server.errors import BadConfig, ToolError
from agent_server.models.stream import _Events
from agent_server.policy import rules
from agent_server.workspace.patching import apply_hunks, parse_diff
from support.fuzzing import cases, garbled, in_pieces

CONFIG = """default_model = "a/m" # a comment
max_tool_rounds = 20
providers "a" { api_key = env("KEY") headers = { x = 'y' }
  models "m" { limit = { context = 2e5, output = 8192 } cost.input = 0.5 } }
permissions { allow = ["bash(npm test:*)"] mode = "auto" } /* more */
hooks "PreToolUse" { match = "bash" command = "./guard.sh" }
mcp_servers "s" { transport = { command = "x", args = [1] } env = { A = 1 } }
os { address = "https://example.com" }
"""
ACL_PIECES = [*"{}[]()=:\"'\\#/.,\n\r\0é٣", "/*", "1e999", "-1", "null", "env(", "[[]]", "{}", "x"]
PLACES = Places(Path("/no/home"), Path("/no/work"), Path("/no/work"))


def test_a_garbled_config_loads_or_names_its_line():
    loaded = 0
    for dice in cases(300):
        try:
            layer = Layer(Path("c.acl"), garbled(dice, CONFIG, ACL_PIECES))
        except BadConfig as error:
            assert re.match(r"c\.acl:\d+:", str(error))
        else:
            loaded += isinstance(parse(Settings, layer.values), Settings)
    assert loaded > 30


def test_any_text_that_we_quote_is_read_back():
    for dice in cases(200):
        text = "".join(dice.choices([*ACL_PIECES, "\\n", "\u2028"], k=6))
        saved = f"a = {acl.quote(text)}".replace("\r", "\n")  # as a file is read
        assert acl.parse(saved, "").items[0].value == text


def test_events_are_the_same_however_the_stream_is_framed_and_cut():
    for dice in cases(300):
        sent = [{"n": n, "text": dice.choice(["é😀", "\u2028\x85", "data: x"])} for n in range(4)]
        end, lines, got = dice.choice(["\n", "\r\n", "\r"]), [], []
        for event in sent:
            text = json.dumps(event, ensure_ascii=False, indent=dice.choice([None, 0]))
            lines += dice.choice([[], [": alive"], ["event: delta"], ["id: 1", ""]])
            lines += [f"data:{dice.choice(['', ' '])}{line}" for line in text.split("\n")] + [""]
        events = _Events(SimpleNamespace(feed=got.append))
        for piece in in_pieces(dice, "".join(line + end for line in lines).encode()):
            events.feed(piece)
        assert got == sent


def test_a_diff_applies_and_a_garbled_one_keeps_every_line_that_it_does_not_remove():
    pieces = ["\n", "\r", "-", "+", " ", "@@", "@@ -0,0 @@\n", "@@ -99 @@\n", "\n\\ No\n", "\ufeff"]
    for dice in cases(500):
        old = [f"line {n}\n" for n in range(dice.randrange(12))]
        new = [dice.choice([line, line, "", f"{line}more\n"]) for line in old] + ["end\n"]
        before, after = "".join(old), "".join(new)
        diff = "".join(difflib.unified_diff(old, after.splitlines(True), n=dice.randint(1, 3)))
        assert apply_hunks(before, parse_diff(diff, bool(old))) == after
        with contextlib.suppress(ToolError):
            hunks = parse_diff(garbled(dice, diff, pieces), bool(old))
            removed = {line for hunk in hunks for sign, line in hunk.lines if sign == "-"}
            kept = set(before.splitlines()) - removed
            assert kept <= set(apply_hunks(before, hunks).splitlines())


def test_a_garbled_rule_is_refused_or_can_judge_anything():
    good = ["bash(git push -f:*)", "read(~/src/**/*.py)", "host(*.a.com)", "mcp__s__*(x?)"]
    for dice in cases(300):
        try:
            rule = rules.parse_rule(garbled(dice, dice.choice(good), [*"()*?\\'\"/~[]: \n\0é"]))
        except BadConfig as error:
            assert "The permission rule" in str(error)
            continue
        rule.covers_call(rule.tool, {"a": "x"}), rule.covers_host("a.com")
        rule.covers_path("/no/work/a", PLACES), rule.named_path(PLACES)
        if rule.tool == "bash" and rule.permits_command(["git", "push", "-f"]):
            assert rule.catches_command(["git", "push", "-f"])


@pytest.mark.parametrize(("star", "one"), [("[^/]*", "[^/]"), (".*", ".")])
def test_wildcards_match_as_a_plain_search_of_every_way_would(star, one):
    plain, matched = {"**/": "(?:.*/)?", "**": ".*", "*": star, "?": one}, 0
    for dice in cases(200):
        pattern = "".join(dice.choices([*plain, *"ab/"], k=dice.randint(1, 7)))
        slow = re.compile(re.sub(r"\*\*/?|[*?]", lambda found: plain[found[0]], pattern))
        quick = re.compile(rules._translate(pattern, star, one))
        for text in ("".join(dice.choices("ab/", k=dice.randrange(9))) for _ in range(12)):
            assert bool(quick.fullmatch(text)) == bool(slow.fullmatch(text)), (pattern, text)
            matched += bool(slow.fullmatch(text))
    assert matched > 200


@pytest.mark.parametrize("wildcards", ["*?", "**?*?", "**/*/"])
def test_a_rule_with_many_wildcards_is_judged_at_once(wildcards):
    rule, path = rules.parse_rule(f"x({wildcards * 30}z)"), "/no/work" + f"/{'a' * 9}" * 60
    assert not rule.covers_path(path, PLACES) and not rule.covers_call("x", {"a": path})
