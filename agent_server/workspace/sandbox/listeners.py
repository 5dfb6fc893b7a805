"""What is listening on a Linux host."""

import os
import re
import socket
import struct
from pathlib import Path

_NETLINK_SOCK_DIAG, _BY_FAMILY, _DUMP, _LISTENING = 4, 20, 0x301, 1 << 10
_REACHED_AT = {"0.0.0.0": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::": "::1", "::1": "::1"}


def tcp_ports() -> dict[int, str]:
    """Those on loopback, with their address. /proc/net/tcp would take 20 ms to say the same."""
    ports: dict[int, str] = {}
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        for family, address_size in ((socket.AF_INET6, 16), (socket.AF_INET, 4)):
            header = struct.pack("=IHH8x", 72, _BY_FAMILY, _DUMP)
            kernel.send(header + struct.pack("=BB2xI48x", family, socket.IPPROTO_TCP, _LISTENING))
            replies = b""
            while True:
                replies = replies or kernel.recv(1 << 16)
                size, kind = struct.unpack_from("=IH", replies)
                if kind != _BY_FAMILY:
                    break
                address = socket.inet_ntop(family, replies[24 : 24 + address_size])
                if reached_at := _REACHED_AT.get(address.removeprefix("::ffff:")):
                    ports[int.from_bytes(replies[20:22])] = reached_at
                replies = replies[size:]
    return ports


def socket_files() -> set[str]:
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    return {os.path.realpath(path) for path in set(re.findall(r"\d (/.*)", table))}
