"""Rewrite the reference at the end of docs/commands.md from the command itself."""

from pathlib import Path

import typer.main

from napari_cytoseg.cli.main import COMMANDS, app_with
from napari_cytoseg.core.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
MARK = "<!-- Below this line, scripts/command_reference.py writes the page. -->\n"


def row(parameter) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
    else:
        name = ", ".join(parameter.opts + parameter.secondary_opts)
        name += f" {parameter.metavar}" if parameter.metavar else ""
    meaning = parameter.help or ""
    if parameter.required:
        meaning += " Required."
    elif parameter.default is not None and not isinstance(parameter.default, bool):
        meaning += f" Default: {parameter.default}."
    return "| `{}` | {} |".format(*(text.strip().replace("|", "\\|") for text in (name, meaning)))


def table(parameters) -> str:
    return "\n".join(["| Argument | Meaning |", "|---|---|", *map(row, parameters)])


def counting(command) -> list:
    return [p for p in command.params if getattr(p, "rich_help_panel", None) in ("Counts", "Filters")]


def section(name: str, command) -> str:
    words, _, example = command.help.partition("Example:")
    shared = counting(command)
    own = [p for p in command.params if p.name not in Settings.model_fields and p not in shared]
    parts = [
        f"### cytoseg {name}",
        *(" ".join(paragraph.split()) for paragraph in words.strip().split("\n\n")),
    ]
    if example:
        parts.append(f"```console\n{example.strip()}\n```")
    parts.append(table(own))
    if shared:
        parts.append("It also takes the [options for counts](#options-for-counts).")
    if len(own) + len(shared) < len(command.params):
        parts.append("Its [settings](#settings) are options too.")
    return "\n\n".join(parts)


def current_page() -> str:
    commands = typer.main.get_command(app_with(COMMANDS)).commands
    sections = "\n\n".join(section(name, command) for name, command in commands.items())
    sections += f"\n\n### Options for counts\n\n{table(counting(commands['segment']))}"
    return f"{PAGE.read_text('utf-8').partition(MARK)[0]}{MARK}\n## Reference\n\n{sections}\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
