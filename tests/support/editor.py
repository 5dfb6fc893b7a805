"""An editor that offers its buffers over ACP."""

from pathlib import Path

from support.acp_client import AcpError


class Editor:
    """Keeps each file that it has opened, as text with LF ends, and never reloads by itself."""

    def __init__(self, world, *flags, writes=True):
        self.buffers, self.written = {}, []
        self.saves, self.format = True, str
        capabilities = {"fs": {"readTextFile": True, "writeTextFile": writes}}
        self.agent = world.agent(*flags, capabilities=capabilities)
        self.handlers = self.agent.client.handlers
        self.handlers |= {"fs/read_text_file": self.read, "fs/write_text_file": self.write}

    def read(self, params):
        path = Path(params["path"])
        if path.name not in self.buffers:
            if not path.exists():
                raise AcpError("missing", {"code": -32002, "message": "Resource not found"})
            self.buffers[path.name] = path.read_text("utf-8-sig", "replace")
        return {"content": self.buffers[path.name]}

    def write(self, params):
        path = Path(params["path"])
        self.written.append(params["content"])
        self.buffers[path.name] = self.format(params["content"])
        if self.saves:
            path.write_bytes(self.buffers[path.name].encode())
        return {}
