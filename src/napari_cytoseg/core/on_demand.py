"""Values made as they are asked for, since the images that a model learns from need not fit in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class OnDemand(Sequence[Value], Generic[Item, Value]):
    items: Sequence[Item]
    make: Callable[[Item], Value]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.make(self.items[index])
