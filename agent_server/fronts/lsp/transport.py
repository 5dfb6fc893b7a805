"""The language server's end of the pipe."""

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from a3s_acp.pipes import LinePipe
from agent_server.workspace.lsp_pipe import attach, receive

_MAX_MESSAGE = 128 << 20


async def exchange(server: LanguageServer, pipe: LinePipe) -> None:
    """Until the input ends, or can no longer be followed."""
    attach(server.protocol, pipe)
    if problem := await receive(server.protocol, pipe, _MAX_MESSAGE, server.report_server_error):
        message = f"a3s stops, because it cannot read its input: {problem}"
        server.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Error, message))
