"""The names of cell types."""

from collections.abc import Iterable

from napari_cytoseg.cells.type_colors import NOT_A_CELL

STARTING_LISTS = {
    "White cells": ("Neutrophil", "Lymphocyte", "Monocyte", "Eosinophil", "Basophil"),
    "Lavage": ("Macrophage", "Lymphocyte", "Neutrophil", "Eosinophil", "Mast cell", "Epithelial cell"),
    "Bethesda": ("NILM", "ASC-US", "LSIL", "ASC-H", "HSIL", "SCC", "AGC"),
    "Positive and negative": ("Positive", "Negative"),
}


def type_list(names: Iterable[str]) -> tuple[str, ...]:
    """Each name once, in the order given, and `NOT_A_CELL` last."""
    return (*(str(name) for name in dict.fromkeys(names) if name and name != NOT_A_CELL), NOT_A_CELL)
