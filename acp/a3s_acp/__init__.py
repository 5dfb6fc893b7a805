"""The protocol that a3s speaks: JSON-RPC peer, message and view types, and a client."""

__version__ = "0.1.0"
