"""What a client says that it can do."""

from lsprotocol import types


def supports(client: types.ClientCapabilities, capability: str) -> bool:
    """Whether a dotted capability is declared. A client may leave out any group on the way to it."""
    found: object = client
    for name in capability.split("."):
        found = getattr(found, name, None)
    return bool(found)
