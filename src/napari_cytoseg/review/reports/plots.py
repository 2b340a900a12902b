"""Plots as pixels, drawn on any thread, for the reports and the dock alike."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_cytoseg.review.studies.trials import Trial
from napari_cytoseg.review.studies.tune import Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Transform

ACCENT = "#3d8fe0"
_drawing = threading.Lock()  # matplotlib's fonts are shared by all figures.


@dataclass(frozen=True, eq=False)
class Plot:
    pixels: np.ndarray
    """RGBA, with a transparent background."""
    to_data: "Transform"
    """From pixels, counted from the bottom left."""


def render(
    draw: Callable[["Axes"], object], size: tuple[int, int], scale: float = 2, ink: str = "#333"
) -> Plot:
    """`size` is the width and height on the screen, and `scale` the pixels for each of those."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    with _drawing:
        figure = Figure((size[0] / 96, size[1] / 96), 96 * scale, facecolor="none", layout="constrained")
        axes = figure.add_subplot(facecolor="none")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(ink)
        axes.tick_params(colors=ink, labelsize=8, which="both")
        draw(axes)
        for text in (axes.xaxis.label, axes.yaxis.label, axes.xaxis.offsetText, axes.yaxis.offsetText):
            text.set(color=ink, size=8, parse_math=False)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return Plot(np.array(canvas.buffer_rgba()), Affine2D(axes.transData.inverted().get_matrix()))


def histogram(
    axes: "Axes", values: np.ndarray, label: str, counted: str, chosen: np.ndarray | None = None
) -> None:
    defined = np.isfinite(values)
    counts, edges = np.histogram(values[defined], int(np.clip(2 * np.sqrt(defined.sum()), 5, 50)))
    axes.stairs(counts, edges, fill=True, color=ACCENT)
    if chosen is not None:
        axes.stairs(np.histogram(values[defined & chosen], edges)[0], edges, fill=True, color="orange")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel=label, ylabel=counted)


def graded_histogram(axes: "Axes", values: np.ndarray, label: str, thresholds: Sequence[float]) -> None:
    """Of a stain's densities, with a line where each grade begins."""
    histogram(axes, values, label, "Cells")
    ink, place = axes.spines["left"].get_edgecolor(), axes.get_xaxis_transform()
    for grade, threshold in enumerate(thresholds, 1):
        axes.axvline(threshold, color=ink, linewidth=0.8, linestyle="--")
        axes.text(threshold, 1, f" {grade}+", color=ink, size=8, va="top", transform=place)


def scatter(axes: "Axes", x: np.ndarray, y: np.ndarray, labels: Sequence[str], chosen: np.ndarray) -> None:
    size = 5 if len(x) < 2000 else 1.5
    axes.plot(x, y, "o", color=ACCENT, markersize=size, markeredgewidth=0, alpha=0.7)
    axes.plot(
        x[chosen],
        y[chosen],
        "o",
        color="orange",
        markersize=size if chosen.sum() > 50 else 7,
        markeredgewidth=0,
    )
    axes.set(xlabel=labels[0], ylabel=labels[1])


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def sweep_curve(axes: "Axes", trials: Sequence[Trial], name: str, present: Any) -> None:
    """Values are evenly spaced, whatever their scale. The present one is ringed."""
    values, errors = (
        [getattr(trial.settings, name) for trial in trials],
        [100 * trial.error for trial in trials],
    )
    axes.plot(errors, "o" if isinstance(present, str | bool) else "o-", color=ACCENT, markersize=5)
    if present in values:
        place = values.index(present)
        axes.plot(place, errors[place], "o", color="orange", markersize=11, fillstyle="none")
    labels = list(map(setting_text, values))
    axes.set_xticks(range(len(values)), labels, rotation=45 if len("".join(labels)) > 30 else 0)
    low, high = np.nan_to_num([min(errors), max(errors)])
    room = max(0.15 * (high - low), 1)  # A difference that does not matter should look flat.
    axes.set(ylabel="Error (%)", ylim=(max(low - room, 0), high + room))


def search_curve(axes: "Axes", steps: Sequence[Step]) -> None:
    seconds = [step.seconds for step in steps]
    axes.plot(seconds, [100 * step.error for step in steps], ".", color="grey", markersize=3)
    axes.step(seconds, [100 * step.best_error for step in steps], where="post", color=ACCENT)
    axes.set(xlabel="Seconds", ylabel="Search error (%)", ylim=(0, max(160 * steps[0].error, 1)))
