"""The study of Meurie et al. on any images: every classifier in every colour space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.segmentation import ColorSpace
from napari_cytoseg.review.scoring.scores import evaluate
from napari_cytoseg.review.studies.trials import CrossValidator, Trial
from napari_cytoseg.segmentation.training import train

PAPER_CLASSIFIERS = {"bayes": "Bayes", "svm": "SVM", "knn": "kNN"}
CLASSIFIERS = {"network": "Network", **PAPER_CLASSIFIERS}
COLOR_SPACES: tuple[str, ...] = get_args(ColorSpace)
DEFAULT, PRESENT, VARIED, MORE_SAMPLES = "default", "present", "varied", "paper, 3n"
_PAPER = Settings.preset("paper")


class Candidate(NamedTuple):
    scheme: str
    """"paper" for the grid of classifiers and colour spaces."""
    settings: Settings

    @property
    def pde(self) -> bool:
        return self.settings.pde_iterations > 0

    def __str__(self) -> str:
        return (
            self.phrase if self.scheme not in (DEFAULT, PRESENT) else self.phrase[0].upper() + self.phrase[1:]
        )

    @property
    def phrase(self) -> str:
        s = self.settings
        if self.scheme == VARIED:
            return f"{CLASSIFIERS[s.classifier]} in {s.color_space}"
        names = {DEFAULT: "the recommended default", PRESENT: "your settings"}
        name = names.get(self.scheme) or f"{PAPER_CLASSIFIERS[s.classifier]} in {s.color_space}"
        samples = f", n = {s.samples}" if self.scheme == MORE_SAMPLES else ""
        return f"{name}{samples} {'with' if self.pde else 'without'} the PDE"


@dataclass(frozen=True)
class Compared:
    candidate: Candidate
    trial: Trial


def candidates(present: Settings | None = None, pde: Sequence[bool] = (True, False)) -> list[Candidate]:
    """In an order that lets neighbours share their early stages."""
    found = []
    for smoothed in pde:
        steps = _PAPER.pde_iterations if smoothed else 0
        default = Settings()
        if (default.pde_iterations > 0) != smoothed:
            default = default.replace(pde_iterations=steps)
        found.append(Candidate(DEFAULT, default))
        found += [
            Candidate("paper", _PAPER.replace(pde_iterations=steps, color_space=space, classifier=classifier))
            for space in COLOR_SPACES
            for classifier in PAPER_CLASSIFIERS
        ]
    if True in pde:
        found.append(Candidate(MORE_SAMPLES, _PAPER.replace(samples=3 * _PAPER.samples)))
    if present is not None:
        found.insert(0, Candidate(PRESENT, present))
    return found


def variations(present: Settings) -> list[Candidate]:
    """Every classifier in every colour space, with the other settings as they are."""
    varied = [
        Candidate(VARIED, present.replace(color_space=space, classifier=classifier))
        for classifier in sorted(CLASSIFIERS, key=lambda name: name != present.classifier)
        for space in COLOR_SPACES
    ]
    return [Candidate(PRESENT, present), Candidate(DEFAULT, Settings()), *varied]


def compare(validator: CrossValidator, tried: Sequence[Candidate]) -> Iterator[Compared]:
    """Each result as soon as it is known."""
    warm = set()
    for index, candidate in enumerate(tried):
        with as_step(f"Trial {index + 1} of {len(tried)}", index / len(tried)):
            if (kind := (candidate.settings.classifier, candidate.scheme)) not in warm:
                warm.add(kind)
                _warm_up(candidate.settings)
            trial = validator.run(candidate.settings, thorough=True)
        yield Compared(candidate, trial)


def _warm_up(settings: Settings) -> None:
    """Imports and compiling must not count as the first trial's time."""
    classes = 3 - np.digitize(np.hypot(*(np.indices((32, 32)) - 16)), (5, 11)).astype(np.uint8)
    image = np.random.default_rng(0).integers(290, 300, (32, 32, 3)) - 80 * classes[..., None]
    image = image.astype(np.uint8)
    evaluate(train([image], [classes], settings).segment(image), classes)


def comparison_table(results: Sequence[Compared]) -> "pd.DataFrame":
    """Two rows a trial, before and after the watershed, of means over the held-out images."""
    return pd.DataFrame(
        {
            "classifier": result.candidate.settings.classifier,
            "color_space": result.candidate.settings.color_space,
            "scheme": result.candidate.scheme,
            "pde": result.candidate.pde,
            "stage": stage,
            **scores,
            "seconds": result.trial.seconds,
        }
        for result in results
        for stage, scores in (("classified", result.trial.classified), ("final", result.trial.final))
    )
