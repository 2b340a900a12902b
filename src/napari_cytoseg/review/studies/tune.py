"""A search for better settings, judged afterwards on data that it never saw."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.settings import Settings, clustering, segmentation
from napari_cytoseg.review.studies.compare import PAPER_CLASSIFIERS
from napari_cytoseg.review.studies.specimens import Fold, Specimen
from napari_cytoseg.review.studies.sweep import choices_of, has_effect, span_of
from napari_cytoseg.review.studies.trials import CrossValidator, Trial

if TYPE_CHECKING:
    import optuna

_STAGES = {
    "segment": (
        segmentation.SimplifySettings,
        segmentation.FeatureSettings,
        segmentation.ClassifierSettings,
        segmentation.ShapeSettings,
        segmentation.MarkerSettings,
        segmentation.WatershedSettings,
    ),
    "cluster": (
        clustering.FilterSettings,
        clustering.PlaneSettings,
        clustering.HistogramSettings,
        clustering.CMeansSettings,
    ),
}
# These choose the scheme or how long a stage works, or would only pick a lucky draw.
UNSEARCHED = frozenset(
    {
        "features",
        "match_stain",
        "shapes",
        "region_means",
        "seed",
        "cross_validate",
        "cmeans_tolerance",
        "cmeans_iterations",
    }
)

_MOST_SEARCH_IMAGES = 32
_IMAGES_BEFORE_GIVING_UP = 4
_FEW_TRIALS = 20
_FREED_SHARE = 0.7
# Gains smaller than these shares of the error do not move the search, and are not offered.
_LEAST_STEP, _LEAST_GAIN = 0.003, 0.02


@dataclass(frozen=True)
class Step:
    """A finished trial of the search. The error of one that was given up early is an estimate."""

    seconds: float
    settings: Settings
    error: float
    best_error: float


@dataclass(frozen=True)
class FinalCheck:
    """The present and the best settings, on the data that the search did not use."""

    before: Trial
    after: Trial

    @property
    def changes(self) -> dict[str, Any]:
        old, new = self.before.settings, self.after.settings
        return {name: value for name, value in new if value != getattr(old, name) and has_effect(new, name)}

    @property
    def is_better(self) -> bool:
        """By a margin that matters, and by more than the standard error of the images' differences."""
        gains: dict[Specimen, list[float]] = {}
        for old, new in zip(self.before.outcomes, self.after.outcomes, strict=True):
            # The error is not defined for an image where there was nothing to find and nothing was found.
            old_error, new_error = np.nan_to_num([old.final["error"], new.final["error"]])
            gains.setdefault(old.specimen, []).append(old_error - new_error)
        gain, doubt = _mean_and_error([float(np.mean(of_image)) for of_image in gains.values()])
        return gain > max(doubt, _LEAST_GAIN * self.before.error)

    @property
    def settings(self) -> Settings:
        return self.before.settings.replace(**self.changes) if self.is_better else self.before.settings

    def __str__(self) -> str:
        if not self.changes:
            return "The search found nothing better than the present settings."
        errors = f"{self.before.error:.1%} to {self.after.error:.1%} on data that the search did not use"
        if self.is_better:
            return f"The new settings cut the error from {errors}."
        return (
            f"The present settings stay: the best found took the error from {errors}, which is no clear gain."
        )


def _mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    spread = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return float(np.mean(values)), spread / math.sqrt(len(values))


class Tuner:
    """Optuna proposes values for one or two stages at a time, while the others stay at the best so far.

    That needs far fewer trials than moving every setting at once, and the stages before are cached.
    The sampler is the tree-structured Parzen estimator of Bergstra et al. (NIPS 2011).
    """

    def __init__(self, validator: CrossValidator, settings: Settings) -> None:
        import optuna

        self.validator, self.start, self.best = validator, settings, settings
        self.steps: list[Step] = []
        # A hopeless trial ends within the first fold, and so trains only one model.
        places = [
            (index // _IMAGES_BEFORE_GIVING_UP, (fold, specimen))
            for fold in validator.split.folds
            for index, specimen in enumerate(fold.test)
        ]
        self._pairs = [pair for _, pair in sorted(places, key=itemgetter(0))][:_MOST_SEARCH_IMAGES]
        self._check = [Fold(fold.train, validator.split.check) for fold in validator.split.folds]
        self._stages = [
            [name for name in stage.model_fields if name not in UNSEARCHED]
            for stage in _STAGES[validator.method]
        ]
        self._best_errors: list[float] = []
        self._seconds_an_image = 0.0
        self._random = np.random.default_rng(settings.seed)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=15, multivariate=False)
        self._study = optuna.create_study(sampler=sampler)

    def search(self, seconds: float) -> Iterator[Step]:
        """Each trial as it ends, leaving time for `conclude`. It may be stopped, and called again."""
        began, earlier = time.monotonic(), self.steps[-1].seconds if self.steps else 0.0

        def spent() -> float:
            return time.monotonic() - began

        if not self.steps:
            with as_step("Scoring the present settings", lambda: min(spent() / seconds, 1)):
                self.validator.run(self.start, self._check)
                self._best_errors = [self._error(self.start, *pair) for pair in self._pairs]
            error = float(np.mean(self._best_errors))
            self._time_best()
            self.steps.append(Step(spent(), self.start, error, error))
            yield self.steps[-1]
        checks = sum(len(fold.test) for fold in self._check)
        while (left := seconds - spent() - 1.5 * checks * self._seconds_an_image) > 0:
            with as_step(f"Trial {len(self.steps) + 1}", lambda: min(spent() / seconds, 1)):
                trial = self._ask()
                settings = self._suggested(trial)
                error = self._race(settings, time.monotonic() + left)
            self._study.tell(trial, error)
            self.steps.append(Step(earlier + spent(), settings, error, float(np.mean(self._best_errors))))
            yield self.steps[-1]

    @property
    def caution(self) -> str:
        """Empty unless the search was too short to say that nothing better exists."""
        return (
            "The time ran out after very few trials, so search for longer."
            if len(self.steps) < _FEW_TRIALS
            else ""
        )

    def conclude(self) -> FinalCheck:
        with as_step("Checking on data that the search did not use", 1.0):
            return FinalCheck(
                *(self.validator.run(settings, self._check) for settings in (self.start, self.best))
            )

    def _error(self, settings: Settings, fold: Fold, specimen: Specimen) -> float:
        return float(np.nan_to_num(self.validator.score(settings, fold, specimen).final["error"]))

    def _time_best(self) -> None:
        seconds = [self.validator.score(self.best, *pair).seconds for pair in self._pairs]
        self._seconds_an_image = max(self._seconds_an_image, float(np.median(seconds)))

    def _race(self, settings: Settings, deadline: float) -> float:
        """The error, image by image beside the best so far, and only for as long as it may still win."""
        errors, best = [], float(np.mean(self._best_errors))
        for pair in self._pairs:
            try:
                errors.append(self._error(settings, *pair))
            except CytosegError:
                return 1.0
            loss, doubt = _mean_and_error(np.subtract(errors, self._best_errors[: len(errors)]).tolist())
            hopeless = len(errors) >= _IMAGES_BEFORE_GIVING_UP and loss - doubt / 2 > -_LEAST_STEP * best
            if len(errors) < len(self._pairs) and (hopeless or time.monotonic() > deadline):
                return best + max(loss, 0)
        if np.mean(errors) < (1 - _LEAST_STEP) * best:
            self.best, self._best_errors = settings, errors
            self._time_best()
        return float(np.mean(errors))

    def _ask(self) -> "optuna.Trial":
        stages = [names for names in self._stages if any(has_effect(self.best, name) for name in names)]
        chosen = self._random.permutation(len(stages))[: 1 + (self._random.random() < 1 / 3)]
        names = [name for index in chosen for name in stages[index]]
        free = {name for name in names if self._random.random() < _FREED_SHARE}
        free.add(self._random.choice([name for name in names if has_effect(self.best, name)]))
        held = {}
        for name in (name for names in self._stages for name in names if name not in free):
            value = getattr(self.best, name)
            held[name] = value if choices_of(name) else value + span_of(name).shift
        self._study.enqueue_trial(held)
        return self._study.ask()

    def _suggested(self, trial: "optuna.Trial") -> Settings:
        """Choices come first, since they decide which numbers matter."""
        settings = self.best
        for name in sorted(
            (name for names in self._stages for name in names), key=lambda n: not choices_of(n)
        ):
            if has_effect(settings, name):
                settings = settings.replace(**{name: self._suggest(trial, name)})
        return settings

    def _suggest(self, trial: "optuna.Trial", name: str) -> Any:
        present = getattr(self.start, name)
        if name == "classifier":
            # A search that starts within the paper's scheme stays within it.
            return trial.suggest_categorical(name, list({**PAPER_CLASSIFIERS, present: ""}))
        if choices := choices_of(name):
            return trial.suggest_categorical(name, choices)
        span = span_of(name)
        low, high = span.low + span.shift, max(span.high, present) + span.shift
        if span.whole:
            return trial.suggest_int(name, int(low), int(high), log=True) - span.shift
        value = trial.suggest_float(name, low, high, log=span.log)
        return value if value == getattr(self.best, name) else float(f"{value:.3g}")
