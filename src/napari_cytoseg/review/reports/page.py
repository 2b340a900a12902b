"""One HTML file that needs no other: pictures are inside it, and users' text stays text."""

import base64
import platform
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.settings import STAGES, Method, Settings
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.review.reports.pictures import TRUTH_COLOR
from napari_cytoseg.review.reports.tables import Table
from napari_cytoseg.review.scoring.error_map import ERROR_COLORS, ERROR_NAMES
from napari_cytoseg.review.scoring.names import SCORE_LABELS, written

_LIBRARIES = ("napari-cytoseg", "numpy", "scipy", "numba", "scikit-learn", "scikit-image", "pandas", "optuna")


def embedded(pixels: np.ndarray) -> str:
    """A data URL: PNG for a plot, which is RGBA, and JPEG for a picture."""
    if pixels.shape[2] == 4:
        kind, data = "png", cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA))[1]
    else:
        full_color = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
        kind, data = "jpeg", cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), full_color)[1]
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def settings_table(title: str, settings: Settings, method: Method = "segment") -> Table:
    rows = [
        [f"{stage.title}: {field.title}", name, str(getattr(settings, name))]
        for stage in STAGES[method]
        for name, field in stage.model_fields.items()
        if settings.applies(name)
    ]
    return Table(title, ["", "Name", "Value"], rows)


def write_page(path: Path, template: str, **content: Any) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("napari_cytoseg.review.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["embedded"] = embedded
    pages.globals |= {
        "written": written,
        "labels": SCORE_LABELS,
        "date": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "versions": {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()},
        "error_legend": {ERROR_NAMES[kind]: color for kind, color in ERROR_COLORS.items()},
        "outline_legend": {"Nucleus": CLASS_COLORS[NUCLEUS], "Cell": CLASS_COLORS[CYTOPLASM]},
        "truth_legend": {"Truth, dashed": TRUTH_COLOR},
    }
    text = pages.get_template(template).render(content)
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
