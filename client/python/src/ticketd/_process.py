"""State that a child of fork() must not inherit: IDs, connections, locks and threads."""

import os
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)


class PerProcess(Generic[T_co]):
    """A value that each process makes for itself, at its first use.

    There are two guards. The process ID catches a fork that bypasses Python's hooks, as a
    server written in C may make. The hook catches a descendant that has an ancestor's ID.
    """

    def __init__(self, make: Callable[[], T_co]) -> None:
        self._make = make
        self._values: dict[int, T_co] = {}
        _instances.add(self)

    def get(self) -> T_co:
        try:
            return self._values[os.getpid()]
        except KeyError:
            # No lock: a thread that does not exist in this process might hold it.
            return self._values.setdefault(os.getpid(), self._make())

    def forget(self) -> None:
        self._values.clear()

    def __reduce__(self) -> str:
        raise TypeError("a ticketd client or counter cannot be copied or pickled: make one in each process")


_instances: "weakref.WeakSet[PerProcess[object]]" = weakref.WeakSet()


def _forget_all() -> None:
    for instance in _instances:
        instance.forget()


if hasattr(os, "register_at_fork"):  # Windows has no fork()
    os.register_at_fork(after_in_child=_forget_all)
