"""Changing a member of Triton, of torch or of a kernel for a while."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Inside, an attribute has another value. One that the owner had only inherited is inherited again afterwards."""
    own = vars(owner)
    had, earlier = name in own, own.get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if had:
            setattr(owner, name, earlier)
        else:
            delattr(owner, name)
