"""A project, a home and stand-ins for the services, at a given size."""

import contextlib
import json
import re
import shutil
import struct
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from agent_server.facts.folds import load_state
from agent_server.facts.log import FactLog
from agent_server.facts.types import Fold, new_id
from benchmarks.history import write_sessions
from support.a3s_os import StandIn, program, sign_in
from support.batches import write_tasks
from support.knowledge import store_memory
from support.mcp_servers import odd
from support.packages import write_packages
from support.scripted_model import say
from support.tool_calls import bash, edit, read
from support.web import Page, Server
from support.world import World


class Size(NamedTuple):
    files: int
    big: int  # bytes of one file
    edited: int  # bytes of a file that is still small enough to edit
    facts: int
    kept: int  # saved sessions, memories and documents, each


SIZES = {
    "small": Size(100, 100_000, 7_500, 50, 5),
    "tenth": Size(10_000, 10_000_000, 750_000, 5_000, 500),
    "full": Size(100_000, 100_000_000, 7_500_000, 50_000, 5_000),
}
LINE = "line {:08} of a long file has some ordinary words in it\n"
MODULE = '''from p{0}.m{1} import work{1}


def work{2}(value):
    """Adds {2}."""
    return work{1}(value) + {2}  # TODO: check the range
'''


def lines(size):
    return "".join(map(LINE.format, range(size // len(LINE.format(0)) + 1)))


@contextlib.contextmanager
def project(size):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        world = World(Path(folder))
        stack.callback(world.model.close)
        page = f"<html><body><p>{lines(size.edited // 4)}".replace("\n", "</p><p>")
        found = {"results": [{"url": "https://example.test", "title": "Cats", "content": "Purr"}]}
        pages = {"/": page, "/search": Page(json.dumps(found), "application/json")}
        world.web, world.site = stack.enter_context(Server(pages)), StandIn(world.model.url)
        stack.callback(world.site.close)
        for name in ("crontab", "xdg-open"):  # so that the machine's own are left alone
            program(world, name)
        for n in range(size.files):
            world.write(f"p{n // 100}/m{n}.py", MODULE.format(n // 200, n // 2, n))
        world.write("big.log", lines(size.big))
        world.write("README.md", "Call `work1`.\n")
        world.write("pyproject.toml", '[project]\nname = "p"\ndependencies = ["httpx"]\n')
        world.write("lcov.info", "SF:p0/m1.py\nDA:4,1\nDA:6,0\nend_of_record\n")
        world.write("dot.png", _png())
        for n in range(size.kept):
            world.write(f"../documents/{n}.md", f"# Note {n}\n\n{lines(500)}")
        write_packages(world)
        world.write("edited.txt", f"{lines(size.edited)}Caf\u00e9 \u2014\n".replace("\n", "\r\n"))
        world.write("a.txt", "one\n")
        world.git("init", "-q")
        world.git("config", "gc.auto", "0")
        world.git("add", ".")
        world.git("commit", "-qm", "Start")
        world.git("tag", "start")
        yield world


def reset(world, size):
    """As new, with no index built yet. Gives what the cases refer to by name."""
    world.git("reset", "-q", "--hard", "start")
    world.git("clean", "-qfdx")
    shutil.rmtree(world.home)
    write_packages(world)
    engines = f'search {{ engine {{ searxng {{ url = "{world.web.url}" }} }} }}'
    world.configure(f'fast_model = "mock/m"\nos = "{world.site.url}"\n{engines}\n{odd("odd")}')
    sign_in(world, world.site)
    saved = write_sessions(world, ["Where is the parser?", "In p0."] * size.kept, size.kept)
    memories = [
        store_memory(world, f"Module {n} is short", tags=["ranges"]) for n in range(size.kept)
    ]
    names = _long_session(world, size.facts)
    names |= {"saved": saved[0].stem, "memory": memories[0]}
    places = {"url": world.web.url, "port": world.web.port, "tasks": write_tasks(world, "a", "b")}
    return names | places | {"documents": world.root / "documents"}


def _long_session(world, facts):
    """One real turn, repeated in its log, and folded as a session of that length would be."""
    world.model.respond = lambda request: None
    agent = world.agent("--mode", "yolo")
    calls = read("p0/m1.py"), bash("seq 300"), edit("a.txt", "one", "two")
    agent.prompt("Check the range.", *calls, say("The range is right. " * 20))
    agent.client.close()
    path = world.log_of(agent.session)
    turn = [line for line in path.read_text().splitlines(True) if not _is_once_only(line)]
    with path.open("a") as file:
        for n in range(facts // len(turn)):
            file.write(re.sub(r'("(?:id|call)":"\w+)', rf"\g<1>x{n}", "".join(turn)))
    with contextlib.closing(FactLog(path)) as log:
        summary = [{"tier": 1, "text": "Checked many ranges."}]
        log.append(Fold(new_id(), summary, [], state=load_state(log).saved()))
    last = {fact["type"]: f"{fact.get('id')}x{n}" for fact in map(json.loads, turn)}
    return {"session": agent.session, "call": last["CallResult"], "message": last["UserMessage"]}


def _is_once_only(line):
    return json.loads(line)["type"] in ("Header", "Title", "Preamble", "Choices", "Reminder")


def _png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    bodies = header, b"IDAT" + zlib.compress(b"\0\0"), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))
