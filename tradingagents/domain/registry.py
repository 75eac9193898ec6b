"""Named parts that a user can add to, and remove from, the built-in ones."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from tradingagents.domain.errors import InputError

_LOCK = threading.Lock()
_ACTIVE_REGISTRATIONS: list[Registration] = []


@dataclass(frozen=True, eq=False)
class Registration:
    """One added part. It lasts until `unregister` is called or its `with` block ends.

    Attributes:
        label: The part's type and name, for messages.
        identity: Text that changes when the part's definition does.
    """

    label: str
    identity: str = field(repr=False)
    _remove_entry: Callable[[], object] = field(repr=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.unregister()

    def unregister(self) -> None:
        """Remove the part. Further calls do nothing."""
        with _LOCK:
            if self in _ACTIVE_REGISTRATIONS:
                _ACTIVE_REGISTRATIONS.remove(self)
                self._remove_entry()


class Registry[T]:
    """The process's parts of one type, called `noun` in messages, starting with `built_in` by name. Thread-safe."""

    def __init__(self, noun: str, built_in: Mapping[str, T]) -> None:
        self._noun = noun
        self._entries = dict(built_in)

    def get_entries(self) -> dict[str, T]:
        """Return a copy of the entries by name: the built-in ones, then the others in order of registration."""
        with _LOCK:
            return dict(self._entries)

    def register(self, name: str, entry: T, identity: str) -> Registration:
        """Add `entry` as `name`, and return its registration with `identity`. Raises InputError if `name` exists."""
        registration = Registration(f"{self._noun} {name!r}", identity, lambda: self._entries.pop(name))
        with _LOCK:
            if name in self._entries:
                raise InputError(f"The {registration.label} is already registered.")
            self._entries[name] = entry
            _ACTIVE_REGISTRATIONS.append(registration)
        return registration


def list_registrations() -> list[Registration]:
    """Return the active registrations of every registry, oldest first. Built-in parts have none."""
    with _LOCK:
        return list(_ACTIVE_REGISTRATIONS)
