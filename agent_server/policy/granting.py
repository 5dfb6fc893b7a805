"""The rule that "always allow" saves for a command."""

import re
import shlex

from agent_server.policy.readonly import is_read_only
from agent_server.policy.rules import literal
from agent_server.policy.shell import WRAPPERS, Command

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:-]*")
# For these, a grant by prefix would be a grant of anything at all.
_GRANTED_EXACTLY = WRAPPERS | {
    *("awk", "chmod", "chown", "cp", "curl", "dd", "kill", "ln", "mv", "node", "perl", "pkill"),
    *("python", "python3", "rm", "rsync", "ruby", "scp", "sed", "source", "ssh", "tee", "wget"),
}


def grant_for(command: Command) -> tuple[str, ...] | None:
    words = [text for text in command.texts if text is not None and "\n" not in text]
    if command.has_assignments or len(words) < len(command.words):
        return None
    program = re.sub(r"\.\d+$", "", command.program)
    second, third = [*words[1:3], "", ""][:2]
    if second in ("-m", "run", "exec") and _SUBCOMMAND.fullmatch(third):
        size = 3
    elif program in _GRANTED_EXACTLY or is_read_only(words[:1]) or second in ("run", "exec"):
        size = None
    elif _SUBCOMMAND.fullmatch(second):
        size = 2
    else:
        size = None if program in ("git", "npm", "npx", "docker", "uv") else 1
    pattern = shlex.join(map(literal, words[:size]))
    return (f"bash({pattern}{':*' if size else ''})",)
