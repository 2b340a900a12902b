"""What each score is called, and how its value is written."""

import math

PAPER_SCORES = ("com_cyt", "com_nuc", "av_com", "dif_cyt", "dif_nuc", "av_dif", "delta")
NOT_DEFINED = "not defined"

_OBJECTS = {
    "precision": ("precision", "{:.1%}"),
    "recall": ("recall", "{:.1%}"),
    "f1": ("F1", "{:.1%}"),
    "pq": ("panoptic quality", "{:.1%}"),
    "missed": ("missed", "{:,.0f}"),
    "false": ("false", "{:,.0f}"),
    "split": ("split", "{:,.0f}"),
    "merged": ("merged", "{:,.0f}"),
    "border_px": ("border distance", "{:.1f} px"),
    "border95_px": ("border distance, 95%", "{:.1f} px"),
}
_SCORES = {
    "wrong_cells": ("Wrong cells", "{:,.0f}"),
    "error": ("Error", "{:.1%}"),
    **{name: (name.title().replace("_", ""), "{:.1%}") for name in PAPER_SCORES},
    "dice_nuc": ("Nucleus Dice", "{:.1%}"),
    "dice_cyt": ("Cytoplasm Dice", "{:.1%}"),
    "iou_nuc": ("Nucleus IoU", "{:.1%}"),
    "iou_cyt": ("Cytoplasm IoU", "{:.1%}"),
    **{
        f"{kind}_{name}": (f"{plural}: {label}", form)
        for kind, plural in (("nucleus", "Nuclei"), ("cell", "Cells"))
        for name, (label, form) in _OBJECTS.items()
    },
    "cells": ("Cells", "{:,.0f}"),
    "typed_cells": ("Cells with a true type", "{:,.0f}"),
    "type_accuracy": ("Types right", "{:.1%}"),
    "type_recall": ("Mean recall of types", "{:.1%}"),
    "confidence": ("Confidence", "{:.1%}"),
    "liu": ("Liu", "{:,.0f}"),
    "borsotti": ("Borsotti's Q", "{:.3g}"),
    "seconds": ("Time", "{:.2f} s"),
}
SCORE_LABELS = {name: label for name, (label, _) in _SCORES.items()}
COUNTS = tuple(name for name in _SCORES if name.endswith(("cells", "missed", "false", "split", "merged")))


def written(name: str, value: float, undefined: str = NOT_DEFINED) -> str:
    return undefined if math.isnan(value) else _SCORES[name][1].format(value)


def written_change(name: str, change: float) -> str:
    """With its sign. The change of a rate is in percentage points."""
    return "" if math.isnan(change) else ("−" if change < 0 else "+") + written(name, abs(change)).rstrip("%")
