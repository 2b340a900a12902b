"""Which cells count."""

from napari_cytoseg.core.settings.fields import Stage, setting


class FilterLimits(Stage):
    """The filters that are a number or a switch."""

    title = "Filters"

    min_area: float = setting(
        0.0,
        "Smallest area",
        "Smaller cells are left out. In µm², or in pixels where the pixel size is unknown.",
        low=0,
        high=1_000_000,
    )
    max_area: float = setting(
        0.0,
        "Largest area",
        "Larger cells are left out, unless this is 0. In µm², or in pixels where the pixel size is unknown.",
        low=0,
        high=1_000_000,
    )
    edge_cells: bool = setting(
        True, "Cells on the edge", "Count the cells that the edge of the image cuts through."
    )
    max_overlap: float = setting(
        1.0,
        "Most overlap",
        "A cell is left out if other cells lie over or under more than this share of it.",
        low=0,
        high=1,
    )
    min_confidence: float = setting(
        0.0,
        "Least confidence",
        "A cell is left out if the model is less sure than this of its outline.",
        low=0,
        high=1,
    )
    min_type_probability: float = setting(
        0.0,
        "Least probability of type",
        "A cell is left out if the model is less sure than this of its type.",
        low=0,
        high=1,
    )
