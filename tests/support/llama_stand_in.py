"""A stand-in for llama.cpp's server, which passes each connection on to the scripted model."""

import json
import sys

_PROGRAM = """#!{python} -IS
import json, os, socket, sys, threading

with open({record!r}, "a") as record:
    start = {{"pid": os.getpid(), "argv": sys.argv, "key": os.environ["LLAMA_API_KEY"]}}
    print(json.dumps(start), file=record)
if any("broken" in word for word in sys.argv):
    sys.exit("failed to load model")

def copy(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)

host, port = (sys.argv[sys.argv.index(flag) + 1] for flag in ("--host", "--port"))
server = socket.create_server((host, int(port)))
while True:
    ends = server.accept()[0], socket.create_connection(("127.0.0.1", {port}))
    for pair in (ends, ends[::-1]):
        threading.Thread(target=copy, args=pair, daemon=True).start()
"""


class LlamaStandIn:
    """It is put first on the world's PATH. A model with "broken" in its name fails to load."""

    def __init__(self, world, folder):
        folder.mkdir(parents=True)
        self._record = folder / "starts.jsonl"
        self._record.touch()
        program = folder / "llama-server"
        program.write_text(
            _PROGRAM.format(python=sys.executable, record=str(self._record), port=world.model.port)
        )
        program.chmod(0o755)
        world.env["PATH"] = f"{folder}:{world.env['PATH']}"
        world.model.pages["/health"] = {"status": "ok"}

    @property
    def starts(self):
        return [json.loads(line) for line in self._record.read_text().splitlines()]
