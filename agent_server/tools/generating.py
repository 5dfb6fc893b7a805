"""Have the model write JSON for a schema, in a context of its own."""

from typing import Annotated, Literal

from a3s_acp.codec import Json, dumps, loads
from a3s_acp.shapes import AtLeast
from agent_server.errors import ToolError
from agent_server.jobs.children import Task, run_child
from agent_server.jobs.roles import without_tools
from agent_server.session.output_schema import OutputSchema
from agent_server.session.tool import Result, ToolContext, harmless, tool

_BRIEF = "This time you have no tools, and only write the JSON that is asked for."
_MAX_REPAIRS = 5


@tool("think", lambda given: f"Generate {given['schema_name'] or 'an object'}", harmless)
async def generate_object(
    ctx: ToolContext,
    schema: Annotated[Json, "JSON Schema"],
    prompt: Annotated[str, "All that it needs; it sees nothing of this conversation"],
    schema_name: str | None = None,
    schema_description: str | None = None,
    system: str | None = None,
    mode: Annotated[
        Literal["auto", "strict", "json", "tool", "prompt"], "All of them prompt and then validate"
    ] = "auto",
    max_repair_attempts: Annotated[int, AtLeast(0), "Default 2, at most 5"] = 2,
) -> Result:
    """Get JSON that is valid for a schema, as {"object": ...}."""
    session, checker = ctx.session, OutputSchema(schema)
    role = without_tools(session, "object", _paragraphs(_BRIEF, system))
    about = ": ".join(filter(None, (schema_name, schema_description)))
    request, correction = _paragraphs(prompt, about, checker.instruction), None
    for repairs in range(min(max_repair_attempts, _MAX_REPAIRS) + 1):
        report = await run_child(session, Task(role, _paragraphs(request, correction), max_steps=2))
        if report.problem:
            raise ToolError(f"The model gave no object: {report.problem}")
        if not (problem := checker.problem(report.text)):
            return Result(dumps({"object": loads(checker.bare(report.text))}).decode())
        correction = f"This answer was wrong ({problem}). Correct it:\n{report.text}"
        failure = f"After {repairs} repair(s), the object does not satisfy the schema: {problem}"
    raise ToolError(failure)


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
