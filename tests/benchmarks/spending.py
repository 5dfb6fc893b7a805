"""Each model request that the logs in a sessions folder record."""

import contextlib
import json


def spending(sessions):
    """A parent's log repeats what its children spent, so theirs are passed over."""
    for log in sessions.glob("*/*.jsonl"):
        facts = []
        for line in log.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # the last one may be half written
                facts.append(json.loads(line))
        if facts and not facts[0].get("agent"):
            yield from (fact for fact in facts if fact["type"] == "Spend")
