"""What a project knows about an image without opening it."""

import os
import secrets
from pathlib import Path
from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from napari_cytoseg.cells.annotation import PROPOSAL
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.images import count_planes
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.slides.opening import is_slide, open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.project.counting import SavedRegion
from napari_cytoseg.project.source import MOST_PIXELS_LAZY
from napari_cytoseg.project.work import State

SideLength = Annotated[int, Field(gt=0, le=10_000_000)]


class CheckedFields(BaseModel, frozen=True):
    """One image's part of a spot check: each field is a window followed by its tally."""

    basis: str
    side: PositiveInt
    fields: list[tuple[int, int, int, int, NonNegativeInt, NonNegativeInt, NonNegativeInt]]


class ReviewNotes(BaseModel, frozen=True):
    tuned_on: bool = False
    """Whether adopted settings were chosen by their score on this image."""
    spot_checks: CheckedFields | None = None
    slide_results: str | None = None
    """The folder where a slide's results were last written."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _drop_if_damaged(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """A damaged note must not cost the image its whole record."""
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: str = Field(default_factory=lambda: secrets.token_hex(6), pattern="^[0-9a-f]{12}$")
    name: str
    path: Path | None = None
    """Absolute here, relative on disk. An image that came from no file is copied into the project."""
    checksum: str = ""
    shape: tuple[SideLength, SideLength] | None = None
    """Known once the image has been read."""
    pixel_size: float | None = Field(default=None, gt=0)
    plane: int = Field(default=0, ge=0)
    planes: int = Field(default=1, ge=1, le=1_000_000)
    slide: bool = False
    """Opened lazily by the slide readers, at its middle plane."""
    case: str = ""
    test: bool = False
    """Locked as part of the test set, and with it every image of its case."""
    sample: bool = False
    """One of our own samples, whose strokes must never train the model for a real image."""
    removed: bool = False
    state: State = "new"
    active: str = PROPOSAL
    cell_count: int | None = None
    labels_checksum: str = ""
    """That of its work, so that what a model depends on can be told without reading any."""
    review: ReviewNotes = ReviewNotes()
    regions: tuple[SavedRegion, ...] = ()
    """If there are any, only the cells in them count."""

    @property
    def has_file(self) -> bool:
        """Whether something is at `path`. A folder that may not be entered counts as no."""
        return self.path is not None and os.path.exists(self.path)  # noqa: PTH110

    def lost_at(self, path: Path) -> str:
        return f"{self.name} is no longer at {path}: relink it in the Project dock."


def file_checksum(path: Path) -> str:
    return checksum([path], sampled=True)


def describe_file(path: Path) -> Record:
    """The record of an image file, from its header and its checksum."""
    path = path.resolve()
    if is_slide(path, MOST_PIXELS_LAZY):
        slide = open_slide(path, MIDDLE)
        return Record(
            name=path.name,
            path=path,
            checksum=file_checksum(path),
            shape=slide.shape,
            pixel_size=slide.pixel_size,
            slide=True,
        )
    planes = count_planes(path)
    return Record(
        name=path.name,
        path=path,
        checksum=file_checksum(path),
        pixel_size=read_pixel_size(path),
        planes=planes,
        plane=planes // 2,
    )
