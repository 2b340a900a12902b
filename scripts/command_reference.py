"""Rewrite the reference at the end of docs/commands.md from the command itself.

It names each command's options, and leaves their meanings to `--help`.
"""

from pathlib import Path

import typer.main

from napari_cytoseg.cli.main import COMMANDS, app_with
from napari_cytoseg.core.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
MARK = "<!-- Below this line, scripts/command_reference.py writes the page. -->\n"


def is_for_counts(parameter) -> bool:
    return getattr(parameter, "rich_help_panel", None) in ("Counts", "Filters")


def usage(parameter) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    return f"{min(parameter.opts, key=len)} {parameter.metavar}"


def names(options) -> list[str]:
    return [f"`{(option.secondary_opts or option.opts)[0]}`" for option in options]


def row(name: str, command) -> str:
    needed = [p for p in command.params if p.required or p.param_type_name == "argument"]
    rest = [p for p in command.params if p not in needed]
    options = names(p for p in rest if p.name not in Settings.model_fields and not is_for_counts(p))
    if any(map(is_for_counts, rest)):
        options.append("those for counts")
    if any(p.name in Settings.model_fields for p in rest):
        options.append("the [settings](settings.md)")
    line = " ".join(["cytoseg", name, *map(usage, needed)]).replace("|", "\\|")
    return f"| `{line}` | {command.help.splitlines()[0]} | {', '.join(options)} |"


def current_page() -> str:
    commands = typer.main.get_command(app_with(COMMANDS)).commands
    for_counts = names(filter(is_for_counts, commands["segment"].params))
    lines = [
        "\n## Reference\n",
        "| Command | What it does | Options |",
        "|---|---|---|",
        *(row(name, command) for name, command in commands.items()),
        f"\nThe options for counts are {', '.join(for_counts)}.\n",
    ]
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
