"""What a project remembers of how its cells are counted."""

from typing import Self

import shapely
from pydantic import BaseModel, field_validator

from napari_cytoseg.cell_types.counts import StainScoring
from napari_cytoseg.cell_types.filters import CellFilter
from napari_cytoseg.cells.polygons import Area, valid_area


class CountSettings(BaseModel, frozen=True):
    """The same for every image."""

    cell_filter: CellFilter = CellFilter()
    stain: StainScoring | None = None
    reference: str = ""
    """The type against whose median nuclear areas are also given."""


class SavedRegion(BaseModel, frozen=True):
    """One shape of an image's named region."""

    name: str
    wkt: str

    @classmethod
    def of(cls, name: str, area: Area) -> Self:
        return cls(name=name, wkt=shapely.to_wkt(area, rounding_precision=2))

    @property
    def area(self) -> Area:
        return valid_area(shapely.from_wkt(self.wkt)) or shapely.Polygon()

    @field_validator("wkt")
    @classmethod
    def _check(cls, wkt: str) -> str:
        if shapely.from_wkt(wkt, on_invalid="ignore") is None:
            raise ValueError("it is no shape")
        return wkt
