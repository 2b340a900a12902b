"""Compiled kernels on disk, under a key that covers all that was compiled into them.

Numba itself watches only a kernel's own file, though the kernels that it calls and the constants that it
reads become part of it.
"""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


def keep_on_disk(kernel: Any) -> None:
    """Where no folder can be written, numba refuses, and each process compiles for itself."""
    with suppress(RuntimeError):
        if is_jitted(kernel):
            kernel._cache = _Cache(kernel)  # type: ignore[attr-defined]


class _Cache(FunctionCache):
    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        ingredients = repr(list(_ingredients(self._kernel, set())))
        return super()._index_key(sig, codegen), xxhash.xxh3_128_hexdigest(ingredients.encode())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # An older release's index may name a type that is gone, and a crash may have cut a file.
        try:
            return super().load_overload(sig, target_context)
        except (OSError, EOFError, ImportError, AttributeError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs only the next start's time.
            super().save_overload(sig, data)


def _ingredients(value: Any, seen: set[Any]) -> Iterator[object]:
    """What the compiler takes from `value`, in a form whose `repr` is the same in every process."""
    if is_jitted(value):
        function = value.py_func
        yield function.__qualname__
        if value not in seen:
            seen.add(value)
            options = value.targetoptions.items()
            closure = [cell.cell_contents for cell in function.__closure__ or ()]
            named = list(_named(function.__code__, function.__globals__))
            parts = sorted(options), function.__code__, function.__defaults__, closure, named
            yield from _ingredients(parts, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple | list):
        yield [list(_ingredients(item, seen)) for item in value]
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray):
        yield value.shape, value.dtype.str, xxhash.xxh3_128_hexdigest(value.tobytes())
    elif isinstance(value, ModuleType) or callable(value):
        yield getattr(value, "__name__", None), getattr(value, "_fields", None)
    else:
        yield value


def _named(code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
    """The globals that `code` names, and what it names in those that are modules of its own package."""
    package = scope["__name__"].partition(".")[0]
    for value in (scope[name] for name in code.co_names if name in scope):
        yield value
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package:
            yield [vars(value)[name] for name in code.co_names if name in vars(value)]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named(inner, scope)
