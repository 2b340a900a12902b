"""Remembers stages, so that each reruns only when its inputs or its own settings change."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import xxhash
from cachetools import LRUCache

Value = TypeVar("Value")

_SMALLEST_ENTRY_BYTES = 4096


def digest(image: np.ndarray) -> str:
    """Names an 8-bit RGB image by its pixels, so that a model knows it again under any file name."""
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(image).data, seed=image.shape[1])


def fingerprint(array: np.ndarray | None) -> Hashable:
    """A key for an array's contents, so that painting in place cannot leave a stale stage."""
    if array is None:
        return None
    return array.shape, array.dtype.str, xxhash.xxh3_128_digest(np.ascontiguousarray(array).data)


def _array_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, dict):
        return _array_bytes(list(value.values()))
    if isinstance(value, tuple | list):
        return sum(map(_array_bytes, value))
    return _array_bytes(vars(value)) if hasattr(value, "__dict__") else 0


def _size(value: Any) -> int:
    return _array_bytes(value) + _SMALLEST_ENTRY_BYTES


class StageCache:
    """Outputs by key, within a memory limit; the least recently used go first. Treat them as read-only."""

    def __init__(self, max_bytes: int = 1 << 30) -> None:
        # Summaries are kept apart, or one pass over many images' pixels would push them all out.
        self._summaries, self._others = (
            LRUCache[Hashable, Any](share, _size) for share in (max_bytes // 4, max_bytes - max_bytes // 4)
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value], *, lasting: bool = False) -> Value:
        """What was remembered under `key`, or else what `compute` returns. `lasting` marks a summary."""
        with self._lock:
            for entries in (self._summaries, self._others):
                if key in entries:
                    return entries[key]
        value = compute()
        size = _size(value)
        entries = self._summaries if lasting else self._others
        with self._lock:
            if size <= entries.maxsize:
                entries[key] = value
        return value


NO_CACHE = StageCache(0)
