"""A loopback HTTP proxy that takes every request, whatever its host, to one loopback port."""

import contextlib
import select
import socket
import socketserver
import threading


class Proxy(socketserver.ThreadingTCPServer):
    """`heads` holds the head of each connection's first request. `refusal` answers them all."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target_port, self.heads, self.refusal = target_port, [], None
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0  # what follows the head must stay in the socket

    def handle(self):
        head = b""
        while (line := self.rfile.readline()).strip():
            head += line
        self.server.heads.append(head.decode())
        with contextlib.suppress(OSError):  # the agent hung up
            if self.server.refusal:
                headers = b"Content-Length: 0\r\nConnection: close"
                self.wfile.write(b"HTTP/1.1 %s\r\n%s\r\n\r\n" % (self.server.refusal, headers))
                self.rfile.readall()
                return
            with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
                if head.startswith(b"CONNECT"):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    target.sendall(head + b"\r\n")
                _relay(self.request, target)


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
