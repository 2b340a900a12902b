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


def section(name: str, command) -> str:
    words, _, example = command.help.partition("Example:")
    own = [parameter for parameter in command.params if parameter.name not in Settings.model_fields]
    parts = [
        f"### cytoseg {name}",
        *(" ".join(paragraph.split()) for paragraph in words.strip().split("\n\n")),
    ]
    if example:
        parts.append(f"```console\n{example.strip()}\n```")
    parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *map(row, own)]))
    if len(own) < len(command.params):
        parts.append("Its [settings](#settings) are options too.")
    return "\n\n".join(parts)


def current_page() -> str:
    commands = typer.main.get_command(app_with(COMMANDS)).commands
    sections = "\n\n".join(section(name, command) for name, command in commands.items())
    return f"{PAGE.read_text('utf-8').partition(MARK)[0]}{MARK}\n## Reference\n\n{sections}\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
