"""An MCP server of November 2024, on stdio, that starts quickly and misbehaves on request.

Arguments: `mute` never answers, `after=FILE` waits for that file, `touchy` exits at a request that
it does not know, `many=N` has N more tools, `odd` has awkward ones, and `stubborn` outlives its
input. With `pid=FILE`, it appends its process id to that file. With `says=FILE`, the JSON object
there gives its answer to each method that it names.
"""

import json
import os
import sys
import time

OPTIONS = dict(word.partition("=")[::2] for word in sys.argv[1:])
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [{"name": name, "inputSchema": TEXT} for name in ("read", "about", "hang", "huge", "die")]
if "odd" in OPTIONS:
    TOOLS += [
        {"name": "either", "inputSchema": {"anyOf": [TEXT, {"required": ["id"]}]}},
        *({"name": name, "inputSchema": TEXT} for name in ("a.b", "a_b", "getIt", "long" * 20)),
        {"name": "broken", "inputSchema": "none"},
    ]
TOOLS += [
    {"name": f"fetch_record_{n}", "description": f"Gets topic{n}x. " * 20, "inputSchema": TEXT}
    for n in range(int(OPTIONS.get("many", 0)))
]
cancelled = []


def call(name, arguments):
    if name == "die":
        sys.exit("Out of luck.")
    if name == "about":
        given = {"env": {**os.environ}, "cwd": os.getcwd(), "options": OPTIONS}
        return json.dumps({"pid": os.getpid(), "cancelled": cancelled, **given})
    return "x" * (5 << 20) if name == "huge" else f"{name} got {json.dumps(arguments)}"


def answer(method, params):
    if "says" in OPTIONS:
        with open(OPTIONS["says"]) as file:
            if method in (answers := json.load(file)):
                return answers[method]
    if method == "initialize":
        return {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 100)} if start + 100 < len(TOOLS) else {}
        return {"result": {"tools": TOOLS[start : start + 100], **more}}
    if method == "tools/call":
        text = call(params["name"], params["arguments"])
        return {"result": {"content": [{"type": "text", "text": text}]}}
    if "touchy" in OPTIONS:
        sys.exit(1)
    return {"error": {"code": -32601, "message": "Method not found"}}


if "pid" in OPTIONS:
    with open(OPTIONS["pid"], "a") as file:
        print(os.getpid(), file=file)
while "after" in OPTIONS and not os.path.exists(OPTIONS["after"]):
    time.sleep(0.01)
print("Listening. This line is no JSON.", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    method, params = message["method"], message.get("params", {})
    if method == "notifications/cancelled":
        cancelled.append(params["requestId"])
    if "id" in message and "mute" not in OPTIONS and params.get("name") != "hang":
        reply = {"jsonrpc": "2.0", "id": message["id"], **answer(method, params)}
        print(json.dumps(reply), flush=True)
if "stubborn" in OPTIONS:
    time.sleep(120)
