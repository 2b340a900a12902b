"""Remembers stages, so that each reruns only when its inputs or its own settings change."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import xxhash
from cachetools import LRUCache

Value = TypeVar("Value")

_SMALLEST_ENTRY_BYTES = 4096


def fingerprint(array: np.ndarray | None) -> Hashable:
    """A key for an array's contents, so that painting in place cannot leave a stale stage."""
    if array is None:
        return None
    return array.shape, array.dtype.str, xxhash.xxh3_128_digest(np.ascontiguousarray(array).data)


def _array_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple | list):
        return sum(map(_array_bytes, value))
    return _array_bytes(list(vars(value).values())) if hasattr(value, "__dict__") else 0


class StageCache:
    """Outputs by key, within a memory limit; the least recently used go first. Treat them as read-only."""

    def __init__(self, max_bytes: int = 1 << 30) -> None:
        self._entries: LRUCache[Hashable, Any] = LRUCache(
            max_bytes, lambda value: _array_bytes(value) + _SMALLEST_ENTRY_BYTES
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What was remembered under `key`, or else what `compute` returns."""
        with self._lock:
            if key in self._entries:
                return self._entries[key]
        value = compute()
        with self._lock:
            if self._entries.getsizeof(value) <= self._entries.maxsize:
                self._entries[key] = value
        return value


NO_CACHE = StageCache(0)
