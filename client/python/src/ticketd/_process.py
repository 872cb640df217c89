"""State that a child of fork() must not inherit: IDs, connections, locks and threads."""

import mmap
import os
import secrets
import sys
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)

MADV_WIPEONFORK = 18  # of Linux


def _takes_advice(page: mmap.mmap, advice: int) -> bool:
    try:
        page.madvise(advice)
    except OSError:
        return False
    return True


# A process ID may be reused, and to ask for it costs more than all else in Counter.next. So a process
# goes by a random mark, in a page that the kernel zeroes in every child. An emulator that takes any advice
# has no such pages.
_page = mmap.mmap(-1, mmap.PAGESIZE, access=mmap.ACCESS_COPY)
_page_is_wiped = sys.platform == "linux" and _takes_advice(_page, MADV_WIPEONFORK) and not _takes_advice(_page, -1)
_mark = memoryview(_page).cast("q")


def _this_process() -> int:
    if not _page_is_wiped:
        return os.getpid()
    if not _mark[0]:
        mark = 1 + secrets.randbits(62)
        _mark[0] = _mark[0] or mark  # another thread may have set it during that call
    return _mark[0]


class PerProcess(Generic[T_co]):
    """A value that each process makes for itself, at its first use.

    There are two guards. The mark, or failing that the process ID, catches a fork that bypasses Python's
    hooks, as a server written in C may make. The hook catches a descendant that has an ancestor's ID.
    """

    def __init__(self, make: Callable[[], T_co]) -> None:
        self._make = make
        self._values: dict[int, T_co] = {}
        _instances.add(self)

    def get(self) -> T_co:
        try:
            return self._values[_mark[0] or _this_process()]
        except KeyError:
            # No lock: a thread that does not exist in this process might hold it.
            return self._values.setdefault(_this_process(), self._make())

    def forget(self) -> None:
        self._values.clear()

    def __reduce__(self) -> str:
        raise TypeError("a ticketd client or counter cannot be copied or pickled: make one in each process")


_instances: "weakref.WeakSet[PerProcess[object]]" = weakref.WeakSet()


def _forget_all() -> None:
    _mark[0] = 0
    for instance in _instances:
        instance.forget()


if hasattr(os, "register_at_fork"):  # Windows has no fork()
    os.register_at_fork(after_in_child=_forget_all)
