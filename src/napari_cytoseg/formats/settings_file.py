"""Settings as a commented TOML file that people can edit."""

import difflib
import re
import textwrap
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.clustering import CLUSTERING_STAGES
from napari_cytoseg.core.settings.fields import Stage
from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.limits import MAX_SETTINGS_BYTES, check_limit
from napari_cytoseg.formats.reading import naming, reading

ALL_STAGES = SEGMENTATION_STAGES + CLUSTERING_STAGES
_LONGEST_VALUE = 80
_HEADER = """\
# Settings for napari-cytoseg, in TOML. Use them with --settings FILE.
# A line that you delete keeps its usual value. Words need quotes, and decimals a point.
"""


def read_settings(path: str | Path, base: Settings | None = None) -> Settings:
    """The file's values over `base`, or over the defaults."""
    path = Path(path)
    with reading(path, "UTF-8 text"):
        check_limit(path, path.stat().st_size, MAX_SETTINGS_BYTES, "bytes")
        text = path.read_text("utf-8-sig")
        if not text.strip():
            raise CytosegError(f"Cannot read the settings in {path}: the file is empty.")
        try:
            values = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise CytosegError(f"Cannot read the settings in {path}: {_explain(error, text)}.") from None
    with naming(path):
        for name, value in values.items():
            _check(name, value)
        return (base or Settings()).replace(**{name: spelled(name, value) for name, value in values.items()})


def write_settings(path: str | Path, settings: Settings, stages: Sequence[type[Stage]] = ALL_STAGES) -> None:
    import tomlkit

    lines = [_HEADER]
    for stage in stages:
        lines += [f"\n# ===== {stage.title} =====\n"]
        for name, field in stage.model_fields.items():
            comment = f"{field.title}. {field.description} {describe_values(name)}"
            lines += textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")
            lines += [tomlkit.dumps({name: getattr(settings, name)})]
    with atomic_write(path) as file:
        file.write("\n".join(lines).encode())


def spelled(name: str, value: Any) -> Any:
    """A setting's word in its proper letter case. Any other value is left as it is."""
    words = get_args(Settings.model_fields[name].annotation)
    return next((word for word in words if str(word).lower() == str(value).lower()), value)


def describe_values(name: str, stage: type[Stage] = Settings) -> str:
    """The values that a setting takes, its default, and when it matters."""
    field = stage.model_fields[name]
    bounds = [getattr(rule, side) for side in ("ge", "le") for rule in field.metadata if hasattr(rule, side)]
    allowed = " to ".join(f"{bound:.10g}" for bound in bounds) or ", ".join(
        map(_word, get_args(field.annotation))
    )
    needs = [
        f"{other} is {' or '.join(map(_word, values))}" for other, values in stage.hints(name)["when"].items()
    ]
    parts = [allowed, f"default {_word(field.default)}", needs and f"used when {' and '.join(needs)}"]
    return f"({'; '.join(str(part) for part in parts if part)})"


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check(name: str, value: Any) -> None:
    if isinstance(value, dict):
        raise CytosegError(f"Settings have no sections: remove the heading [{name}].")
    if name not in Settings.model_fields:
        close = difflib.get_close_matches(name.lower(), Settings.model_fields, 1)
        raise CytosegError(
            f"There is no setting called {name!r}" + (f": did you mean {close[0]}?" if close else ".")
        )
    if len(str(value)) > _LONGEST_VALUE:
        raise CytosegError(f"The setting {name} cannot be anything so long {describe_values(name)}.")
    if isinstance(value, bool) and Settings.model_fields[name].annotation is not bool:
        raise CytosegError(f"The setting {name} cannot be {_word(value)} {describe_values(name)}.")


def _explain(error: tomllib.TOMLDecodeError, text: str) -> str:
    found = re.search(r"line (\d+)", str(error))
    lines = text.split("\n")
    number = int(found[1]) if found else len(lines)
    cause = (
        "is set twice"
        if "overwrite" in str(error)
        else 'is not of the form name = 1.5, name = "word" or name = true'
    )
    return f"line {number}, {lines[number - 1].strip()[:60]!r}, {cause}"
