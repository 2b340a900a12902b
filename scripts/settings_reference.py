"""Write docs/settings.md from the settings themselves."""

from pathlib import Path

from napari_cytoseg.core.settings import PRESETS
from napari_cytoseg.formats.settings_file import ALL_STAGES, describe_values

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEAD = """\
<!-- scripts/settings_reference.py writes this page. -->

# Settings

Each setting has one name everywhere: `Settings(svm_c=3)` in Python, `--svm-c 3` on the command line, and
`svm_c = 3` in a settings file. The docks show its label. "Paper" is its value in the `paper` preset, where
that differs. Changing a setting of the first three stages trains the model again.
"""


def current_page() -> str:
    lines = [HEAD]
    for stage in ALL_STAGES:
        lines += [
            f"## {stage.title}\n",
            "| Name | Label | Meaning | Values | Paper |",
            "|---|---|---|---|---|",
        ]
        for name, field in stage.model_fields.items():
            paper = str(PRESETS["paper"].get(name, "")).replace("False", "false").replace("True", "true")
            values = describe_values(name)[1:-1]
            lines += [f"| `{name}` | {field.title} | {field.description} | {values} | {paper} |"]
        lines += [""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
