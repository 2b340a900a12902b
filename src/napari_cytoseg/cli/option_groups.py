"""Several options that reach a command as one object."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

Command = Callable[..., None]


def with_groups(command: Command) -> Command:
    """The command with an option for each field, in place of any parameter that is a dataclass."""
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            command = expanded(command, name, list(signature(group).parameters.values()), group)
    return command


def expanded(
    command: Command, name: str, options: Sequence[Parameter], gather: Callable[..., Any]
) -> Command:
    """The command with `options` in place of its parameter `name`, which `gather` makes of their values."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        values = {option.name: arguments.pop(option.name) for option in options}
        command(**arguments, **{name: gather(**values)})

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for parameter in (options if own.name == name else [own])
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
