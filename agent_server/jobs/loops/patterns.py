"""The six kinds of loop, and the files with which a new one starts."""

from typing import NamedTuple


class Pattern(NamedTuple):
    cadence: str
    tokens_per_day: int
    goal: str
    method: str  # for the maker
    proof: str  # for the checker


DEFAULT = "daily-triage"
PATTERNS = {
    DEFAULT: Pattern(
        "1d",
        120_000,
        "Report what in this project most needs attention today.",
        "Read the recent commits, the uncommitted changes and new TODO or FIXME notes. Rank at "
        "most five items by harm, each with its file and line and a next step.",
        "Open each place that the report names, and confirm that the problem is there.",
    ),
    "ci-sweeper": Pattern(
        "15m",
        220_000,
        "Find the cause of each failing build step or test, and the smallest fix for it.",
        "Learn from the CI configuration what it runs. Take one failure at a time, and tell a "
        "flaky test from a broken one. Never skip or loosen a test.",
        "Confirm each cause in the code. Where there is a fix, run the step that failed.",
    ),
    "pr-babysitter": Pattern(
        "15m",
        200_000,
        "Find what keeps each open branch or pull request from being merged.",
        "Compare each with the main branch. Look for conflicts, failing checks and unanswered "
        "review comments. Never push, merge or comment.",
        "Confirm each obstacle against the branch, and that no open branch is left out.",
    ),
    "dependency-sweeper": Pattern(
        "1d",
        160_000,
        "Find the dependencies that are outdated, unused or unsafe, and the safe updates.",
        "Read the manifests and lock files. Take one update at a time, patch releases first. "
        "Only list an update that crosses a major version.",
        "Confirm each version against the manifests. Where one has changed, run the tests.",
    ),
    "changelog-drafter": Pattern(
        "1d",
        80_000,
        "Draft changelog entries for the commits since the last release.",
        "Read the commits since the last tag. Keep what a user would notice, in the style of "
        "the project's changelog, with breaking changes first.",
        "Match each entry to a commit, and confirm that no change for users is missing.",
    ),
    "agent-dev": Pattern(
        "manual",
        100_000,
        "Improve the agent definition in this project by one verified step.",
        "Read the agent's description, instructions, tools and examples. Mend the one gap or "
        "contradiction that would mislead it most.",
        "Confirm that the definition is still well formed, and has gained no rights.",
    ),
}

_SPEC = """\
id = "{name}"
pattern = "{kind}"
goal = "{goal}"
# L1 only reports. L2 keeps its changes for you to apply. L3 applies them once they are checked.
level = "{level}"
cadence = "{cadence}"
os_runtime = true
worktree = true
maker_agent = "implementer"
checker_agent = "verifier"
# budget.toml has these two limits as well. The lower one holds.
budget_tokens_per_day = {tokens_per_day}
max_iterations_per_run = 3
denylist = [".env*", "secrets/**"]
# From L2 on, it may use the MCP servers that are named here. The denylist does not bind them.
connectors = ["os-runtime"]
"""
_BUDGET = """\
tokens_per_day = {tokens_per_day}
max_iterations_per_run = 3
# true stops a run that is under way, and keeps others from starting.
kill_switch = false
"""


def first_files(name: str, kind: str) -> dict[str, str]:
    pattern, level = PATTERNS[kind], "A2" if kind == "agent-dev" else "L1"
    values = {"name": name, "kind": kind, "level": level, **pattern._asdict()}
    return {
        "budget.toml": _BUDGET.format_map(values),
        "STATE.md": f"# State of {name}\n\nNotes that you write here reach each run.\n",
        "RUN_LOG.md": f"# Runs of {name}\n\n",
        "skills/triage.md": f"{pattern.method}\n",
        "skills/verifier.md": f"{pattern.proof}\n",
        "loop.toml": _SPEC.format_map(values),
    }
