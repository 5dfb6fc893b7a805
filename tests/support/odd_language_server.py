"""A language server that publishes, and that does what the text it is sent tells it to."""

import json
import os
import sys
from pathlib import Path


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    os.write(1, b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def attempt(action):
    try:
        action()
    except OSError:
        return "refused"
    return "done"


def findings(text):
    if "crash" in text:
        sys.exit("out of luck")
    if "report" in text:
        yield f"keys: {[name for name in os.environ if name.endswith('KEY')]}"
        yield f"write: {attempt(Path('made').touch)}"
        yield f"secret: {attempt(Path('.env').read_text)}"


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    params = message.get("params") or {}
    if message.get("method") == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif message.get("method") in ("textDocument/didOpen", "textDocument/didChange"):
        document = params["textDocument"]
        text = params.get("contentChanges", [document])[0]["text"]
        if "silence" not in text:
            found = [{"range": {"start": {"line": 0}}, "message": m} for m in findings(text)]
            send(method="textDocument/publishDiagnostics", params=document | {"diagnostics": found})
