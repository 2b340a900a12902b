"""One setting tried over its range, with the others held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.segmentation import SimplifySettings
from napari_cytoseg.review.studies.specimens import Specimen
from napari_cytoseg.review.studies.trials import CrossValidator, Trial

_STEPS = 9
# Beyond these, a single trial takes as long as dozens of others.
_COSTLY = {"samples": 1002, "pde_iterations": 30}


@dataclass(frozen=True)
class Span:
    """The numbers worth trying for a setting."""

    low: float
    high: float
    whole: bool
    log: bool

    @property
    def shift(self) -> int:
        """Counts are tried on a logarithmic scale, for which they are moved to start at 1."""
        return int(self.whole and self.low == 0)


def has_effect(settings: Settings, name: str) -> bool:
    """With no iterations, the PDE's other settings have none."""
    is_idle = (
        name in SimplifySettings.model_fields and name != "pde_iterations" and not settings.pde_iterations
    )
    return settings.applies(name) and not is_idle


def choices_of(name: str) -> tuple[Any, ...]:
    """Empty for a number."""
    kind = Settings.model_fields[name].annotation
    return (False, True) if kind is bool else get_args(kind)


def span_of(name: str) -> Span:
    field = Settings.model_fields[name]
    low, high = (
        getattr(rule, side) for side in ("ge", "le") for rule in field.metadata if hasattr(rule, side)
    )
    whole = field.annotation is int
    return Span(low, min(high, _COSTLY.get(name, high)), whole, whole or Settings.hints(name)["log"])


def values_of(settings: Settings, name: str) -> list[Any]:
    """Every choice, or numbers over the range together with the present one."""
    if choices := choices_of(name):
        return list(choices)
    span = span_of(name)
    spaced = np.geomspace if span.log else np.linspace
    values = spaced(span.low + span.shift, span.high + span.shift, _STEPS) - span.shift
    return sorted({getattr(settings, name), *(round(v) if span.whole else float(f"{v:.2g}") for v in values)})


def sweep(validator: CrossValidator, settings: Settings, name: str) -> Iterator[Trial]:
    """Each value's trial as soon as it is known."""
    values = values_of(settings, name)
    for index, value in enumerate(values):
        with as_step(f"Trying {value}", index / len(values)):
            trial = validator.run(settings.replace(**{name: value}))
        yield trial


def most_affected(trials: Sequence[Trial]) -> Specimen:
    """The held-out image whose error differs most between the trials of a sweep."""
    errors = np.nan_to_num([[outcome.final["error"] for outcome in trial.outcomes] for trial in trials])
    return trials[0].outcomes[int(np.ptp(errors, axis=0).argmax())].specimen
