"""How a parameter is declared. Widgets, options, files and the reference page all read these fields."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_cytoseg.core.errors import CytosegError


def setting(
    default: Any,
    label: str,
    tooltip: str,
    *,
    low: float | None = None,
    high: float | None = None,
    log: bool = False,
    choices: dict[str, str] | None = None,
    when: dict[str, tuple[Any, ...]] | None = None,
) -> Any:
    """A typed field.

    `log` asks for a logarithmic slider. `choices` gives the words shown for a `Literal`'s values.
    `when` names the values that other settings must have for this one to matter.
    """
    extra: dict[str, Any] = {"log": log, "choices": choices or {}, "when": when or {}}
    return Field(default, title=label, description=tooltip, ge=low, le=high, json_schema_extra=extra)


class Stage(BaseModel):
    """The settings of one stage of a pipeline."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    title: ClassVar[str]

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise CytosegError(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        name = first["loc"][0]
        if first["type"] == "extra_forbidden":
            return f"There is no setting called {name!r}."
        return f"The setting {name} cannot be {first['input']!r}: {first['msg'].replace('Input', 'it', 1)}."

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return type(self)(**{**self.model_dump(), **changes})

    def key(self, *stages: type["Stage"]) -> tuple[Any, ...]:
        """The values that these stages read, as a cache key."""
        return tuple(getattr(self, name) for stage in stages for name in stage.model_fields)

    @classmethod
    def hints(cls, name: str) -> dict[str, Any]:
        """The `log`, `choices` and `when` of a field."""
        extra = cls.model_fields[name].json_schema_extra
        assert isinstance(extra, dict)
        return extra

    def applies(self, name: str) -> bool:
        """Whether this setting has any effect, given the others."""
        return all(getattr(self, other) in values for other, values in self.hints(name)["when"].items())
