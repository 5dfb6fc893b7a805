"""Print our extensions as JSON Schema: `python -m a3s_acp.schema`."""

import json

from a3s_acp import hooks, messages
from a3s_acp.shapes import json_schema

EXTENSIONS = {
    "session/send": (messages.SendParams, messages.SendResult),
    "_a3s/command": (messages.CommandParams, messages.CommandResult),
    "_session/steering": (messages.PromptParams, messages.SteeringResult),
    "_a3s/shell": (messages.ShellParams, messages.ShellResult),
    "_a3s/status": (messages.StatusResult,),
    "_a3s/files": (messages.FilesResult,),
    "_a3s/read_file": (messages.FileParams, messages.FileResult),
    "_a3s/write_file": (messages.SaveParams, messages.SaveResult),
    "_a3s/staying": (messages.StayingParams,),
    "_a3s/hook": (hooks.HookParams, hooks.HookResult, hooks.ClientHook),
}

if __name__ == "__main__":
    definitions = {
        shape.__name__: {"x-method": method, **json_schema(shape)}
        for method, shapes in EXTENSIONS.items()
        for shape in shapes
    }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    print(json.dumps({"$schema": dialect, "$defs": definitions}, indent=2))
