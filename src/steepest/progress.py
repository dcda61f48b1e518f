"""Lets long work say what it is doing, to whoever listens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, str, float | None], None]
_listeners: list[Listener] = []


def announce(topic: str, text: str, fraction: float | None = None) -> None:
    """Replace what was last said on `topic`. `fraction` is the share done, if that is known."""
    for listener in _listeners:
        listener(topic, text, fraction)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
