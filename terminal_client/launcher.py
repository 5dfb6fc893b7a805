"""Start the server, and start it again if it dies."""

import os
import subprocess

from a3s_acp.launch import Options, spawn

_LOG_BYTES = 1 << 16


class Launcher:
    """Start early: the server boots while the client imports the rest."""

    server: subprocess.Popen[bytes]

    def __init__(self, options: Options, keep_log: bool) -> None:
        """With `keep_log`, its diagnostics go to a file, since they would garble a full screen."""
        self._command = options.to_command()
        self._log = None
        if keep_log:
            import tempfile

            self._log = tempfile.TemporaryFile()  # noqa: SIM115

    def start(self) -> subprocess.Popen[bytes]:
        self.server = spawn(self._command, stderr=self._log)
        return self.server

    def log(self) -> str:
        if self._log is None:
            return ""
        start = max(0, os.fstat(self._log.fileno()).st_size - _LOG_BYTES)
        return os.pread(self._log.fileno(), _LOG_BYTES, start).decode(errors="replace")
