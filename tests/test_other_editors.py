"""What Zed and the ACP registry need of a3s."""

import json
import tomllib
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from support.programs import ROOT
from support.scripted_model import call, calls
from support.world import Agent

ENTRY = ROOT / "editor_extensions/acp_registry/a3s"


def test_the_registry_entry_is_of_this_version_and_passes_the_auth_check(world):
    entry = json.loads((ENTRY / "agent.json").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    uvx = entry["distribution"]["uvx"]
    assert (entry["id"], entry["license"]) == (ENTRY.name, project["license"])
    assert uvx["package"] == f"{project['name']}=={entry['version']}"
    assert project["name"] in project["scripts"]  # the command that uvx runs

    # The registry starts it with no config, and reads only the first line.
    world.config.unlink()
    params = {
        "protocolVersion": 1,
        "clientInfo": {"name": "ACP Registry Validator", "version": "1.0.0"},
        "clientCapabilities": {
            "terminal": True,
            "fs": {"readTextFile": True, "writeTextFile": True},
            "_meta": {"terminal_output": True, "terminal-auth": True},
        },
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    assert uvx["args"][0] == "code"
    output = world.run(*uvx["args"][1:], stdin=json.dumps(request) + "\n").stdout
    result = json.loads(output.splitlines()[0])["result"]
    assert result["agentInfo"]["version"] == entry["version"]
    assert result["agentInfo"]["title"] == entry["name"]
    assert {"agent", "terminal"} & {each.get("type", "agent") for each in result["authMethods"]}

    icon = ElementTree.parse(ENTRY / "icon.svg").getroot()
    assert (icon.get("width"), icon.get("height"), icon.get("viewBox")) == ("16", "16", "0 0 16 16")
    paints = {each.get(name) for each in icon.iter() for name in ("fill", "stroke", "style")}
    assert paints - {None, "none"} == {"currentColor"}


def test_titles_survive_the_markdown_that_zed_takes_them_for(world):
    client = world.server()
    zed = {"protocolVersion": 1, "clientInfo": {"name": "zed", "version": "0.226.4"}}
    client.request("initialize", zed)
    patterns = ["__init__.py", "*a b*", "``a` `b", r"\.x", "![a](b) <i> &amp; ~~c~~", "plain_name"]
    searches = (call("grep", pattern=pattern) for pattern in patterns)
    turn = Agent(world.model, client).do(calls(*searches, call("bash", command="echo __a__")))
    *titles, command = (each["title"] for each in turn.calls)
    for title, pattern in zip(titles, patterns, strict=True):
        shown = MarkdownIt("js-default").parseInline(title)[0].children
        assert "".join(part.content for part in shown) == f"Search for {pattern}"
    assert (titles[-1], command) == ("Search for plain_name", "echo __a__")
