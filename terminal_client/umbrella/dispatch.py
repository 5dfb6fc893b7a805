"""`a3s NAME`, for every name but `code`."""

import os
import signal
from argparse import ArgumentParser
from collections.abc import Callable

from terminal_client.inert import complain, write
from terminal_client.umbrella.programs import become, find_tool, tools

BUILT_IN = ("code", "completions", "help", "list", "update")


def run_tool(name: str, arguments: list[str], parser: Callable[[], ArgumentParser]) -> int:
    try:
        if name in BUILT_IN:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `a3s list | head`
            return _built_in(name, arguments, parser())
        if (program := find_tool(name)) is None and name == "box":
            from terminal_client.umbrella.box import install

            program = install()
    except ValueError as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    if program is None:
        complain(
            f"There is no program a3s-{name[:100]} on PATH. "
            "`a3s list` has the tools, and `a3s code help` the agent's commands."
        )
        return 127
    return become([program, *arguments])


def _built_in(name: str, arguments: list[str], parser: ArgumentParser) -> int:
    match [name, *arguments]:
        case ["help"] | [_, "-h" | "--help"]:
            parser.print_help()
        case ["list"]:
            _list()
        case ["update"] | ["update", _]:
            from terminal_client.umbrella.updating import update_command

            return update_command(arguments)
        case ["completions", "bash" | "zsh" | "fish" as shell]:
            from terminal_client.umbrella.completions import SCRIPTS

            print(SCRIPTS[shell], end="")
        case ["completions", "--", *typed] if typed:
            from terminal_client.umbrella.completions import candidates

            for word in candidates(parser, typed[:-1], typed[-1]):
                print(word)
        case _:
            parser.error(f"wrong arguments for {name}")
    return 0


def _list() -> None:
    rows = [(name, "a3s", "built in") for name in BUILT_IN]
    found = {name: path for name, path in tools().items() if name not in BUILT_IN}
    for name in sorted({"box", *found}):
        path = os.fsencode(found.get(name, "installs on first use")).decode(errors="replace")
        rows.append((name, f"a3s-{name}", path))
    width = max(len(name) for name, _, _ in rows)
    for name, program, path in [("Tool", "Program", "Path"), *rows]:
        write(f"{name:{width}}  {program:{width + 4}}  {path}")
