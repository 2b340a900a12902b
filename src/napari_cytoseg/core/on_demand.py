"""Arrays made as they are asked for, since the images that a model learns from need not fit in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

Item = TypeVar("Item")


@dataclass(frozen=True)
class OnDemand(Sequence[np.ndarray], Generic[Item]):
    items: Sequence[Item]
    make: Callable[[Item], np.ndarray]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.make(self.items[index])
