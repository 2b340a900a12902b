"""A batch's error rates, estimated from random fields that a person has checked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Tally(NamedTuple):
    """One field's cells that were found, those of them that are wrong, and those that were missed."""

    found: int
    wrong: int
    missed: int


class Rate(NamedTuple):
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "not known yet" if math.isnan(self.value) else "{:.1%} ({:.1%} to {:.1%})".format(*self)


def error_rates(tallies: Sequence[Tally]) -> tuple[Rate, Rate]:
    """The share of found cells that are wrong, and that of missed cells among the right and the missed."""
    found, wrong, missed = np.array(tallies, float).reshape(-1, 3).T
    return _rate(wrong, found), _rate(missed, found - wrong + missed)


def _rate(events: np.ndarray, totals: np.ndarray) -> Rate:
    """Korn and Graubard's interval (1998): mistakes come in clusters, so a field's cells count for fewer."""
    from scipy.special import betaincinv, stdtrit

    fields, cells = np.count_nonzero(totals), totals.sum()
    if not fields:
        return Rate(math.nan, 0.0, 1.0)
    rate = events.sum() / cells
    if fields == 1:
        return Rate(rate, 0.0, 1.0)
    variance = fields / (fields - 1) * ((events - rate * totals) ** 2).sum() / cells**2
    effective = min(cells, rate * (1 - rate) / variance) if variance else cells
    effective *= (stdtrit(cells - 1, 0.975) / stdtrit(fields - 1, 0.975)) ** 2
    hits, others = rate * effective, (1 - rate) * effective
    low = betaincinv(hits, others + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, others, 0.975) if others else 1.0
    return Rate(float(rate), float(low), float(high))
