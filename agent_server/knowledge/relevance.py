"""Which memories bear on a prompt, and how they are told to the model and to the user."""

from agent_server.knowledge.memories import Memories, Memory
from agent_server.knowledge.quoting import quoted
from agent_server.knowledge.search import MAX_QUERY
from agent_server.knowledge.words import FILLER, clauses, clipped, words_in
from agent_server.masking import mask

# Nearly any request has some of these, so sharing one with a memory means nothing.
_EVERYDAY = """add after again all also always before change code continue done file files fix get
go hello here hi just let like look make more need never new no not now ok okay one only out please
project see set show some tell thanks try up use user using want work yes"""
_IDLE_WORDS = FILLER.union(_EVERYDAY.split())
_LEAST_SHARE = 0.3  # of the best score


async def relevant(store: Memories, prompt: str, most: int) -> list[Memory]:
    ends = f"{prompt[:MAX_QUERY]} {prompt[MAX_QUERY:][-MAX_QUERY:]}"
    words = [word for word in dict.fromkeys(words_in(ends)) if word.lower() not in _IDLE_WORDS]
    if not clauses(query := " ".join(words)[:MAX_QUERY]):
        return []
    found = await store.search(query, most, store.is_recallable)
    return [memory for memory, score in found if score >= _LEAST_SHARE * found[0][1]]


def as_note(memories: list[Memory]) -> str:
    lines = "\n".join(memory.as_line() for memory in memories) or "No memory matches."
    return quoted("memory, which may be out of date", lines)


def summary(memories: list[Memory]) -> str:
    gists = "; ".join(clipped(" ".join(mask(each.content).split()), 80) for each in memories)
    return f"{len(memories)} {'memory' if len(memories) == 1 else 'memories'}: {gists}"
