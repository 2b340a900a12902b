"""Nuclear area against that of a reference type, which is how cytologists judge enlargement."""

from collections.abc import Sequence

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError


def relative_nucleus_area(table: "pd.DataFrame", reference: str, by: Sequence[str] = ()) -> "pd.Series":
    """Each cell's largest nucleus over the median of the `reference` type's.

    The median is taken among the rows that agree in the columns `by`, such as "image" or "case", and leaves
    out cells that the image's edge cuts. Where no reference cell is left, the ratio is NaN.
    """
    if "type" not in table:
        raise CytosegError(f"The cells have no types, so none is {reference}: teach types first.")
    areas = table.filter(like="largest_nucleus_area_")
    areas = areas.where(areas > 0)
    own = areas.where((table["type"] == reference) & ~table["touches_edge"].astype(bool), axis=0)
    medians = (
        own.groupby([table[name] for name in by], dropna=False).transform("median") if by else own.median()
    )
    # A table of several images may have a column in µm and one in pixels, of which each row fills one.
    return (areas / medians).max(axis=1).rename("relative_nucleus_area")
