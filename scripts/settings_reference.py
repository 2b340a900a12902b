"""Write docs/settings.md from the settings themselves."""

from pathlib import Path
from typing import get_args

from napari_cytoseg.core.settings import PRESETS
from napari_cytoseg.formats.settings_file import ALL_STAGES

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEAD = """\
<!-- scripts/settings_reference.py writes this page. -->

# Settings

Each setting has one name everywhere: `Settings(svm_c=3)` in Python, `--svm-c 3` on the command line, and
`svm_c = 3` in a file. An option overrides `--settings FILE`, which overrides `--preset`.

`cytoseg settings -o mine.toml` writes a file to edit, with each setting's range and when it is used.
You may delete any of its lines:

```toml
classifier = "svm"
color_space = "LAB"
```

Below, the default is in bold. A value in brackets is that of the `paper` preset, where it differs.
Changing a setting of the first three stages trains the model again.
The stages from Scope on belong to clustering.
"""


def word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def values(name: str, field) -> str:
    others = [choice for choice in get_args(field.annotation) if choice != field.default]
    paper = PRESETS["paper"].get(name, field.default)
    text = ", ".join([f"**{word(field.default)}**", *(choice for choice in others if choice != paper)])
    return text if paper == field.default else f"{text} ({word(paper)})"


def current_page() -> str:
    lines = [HEAD]
    for stage in ALL_STAGES:
        lines += [f"## {stage.title}\n", "| Name | Meaning | Values |", "|---|---|---|"]
        for name, field in stage.model_fields.items():
            lines += [f"| `{name}` | **{field.title}.** {field.description} | {values(name, field)} |"]
        lines += [""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
