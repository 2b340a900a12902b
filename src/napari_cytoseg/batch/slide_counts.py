"""All of a slide's cells with their types, as the summary and the report take them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import Counting
from napari_cytoseg.batch.measured_slide import MeasuredSlide
from napari_cytoseg.batch.tile_outputs import BOX_COLUMNS
from napari_cytoseg.batch.tile_store import read_arrays
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.counts import PROBABILITY_OF, ExaminedImage, counted_columns, summarize
from napari_cytoseg.cell_types.regions import region_of_boxes
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import once


@dataclass(frozen=True, eq=False)
class SlideCounts:
    measured: MeasuredSlide
    examined: ExaminedImage
    """Every cell, in the order of the shares."""
    types: TypeClassifier | None
    names: tuple[str, ...]
    """The classifier's types, and any other that a person gave."""
    counting: Counting

    @classmethod
    def of(
        cls,
        measured: MeasuredSlide,
        types: TypeClassifier | None,
        corrections: Corrections | None,
        counting: Counting,
    ) -> Self:
        segmenter, tables = measured.writer.segmenter, []
        known, by_hand = types.names if types else (), corrections.type_names if corrections else ()
        probabilities = [np.zeros((0, len(known)))]

        def counted(table: "pd.DataFrame") -> "pd.DataFrame":
            if measured.regions:
                table = table.assign(region=region_of_boxes(table[BOX_COLUMNS].to_numpy(), measured.regions))
            return counted_columns(table, counting.stain)

        for path in measured.files:
            report("Counting", 0.92)
            tables.append(counted(pd.DataFrame(*read_arrays(path, "table"))))
            if types is not None:
                probabilities.append(types.predict(*read_arrays(path, "features")).probabilities)
        table = pd.concat(tables or [counted(measured.writer.nothing().table)], ignore_index=True)
        by_cell = measured.given_types(corrections) if corrections and by_hand else {}
        given = np.array([by_cell.get(cell, "") for cell in table["cell"].tolist()], object)
        if types is not None:
            table = table.assign(**_typed(known, np.vstack(probabilities), given))
        elif by_hand:
            table["type"] = given
        examined = ExaminedImage(
            segmenter.slide.name,
            table,
            measured.areas,
            segmenter.pixel_size,
            shape=segmenter.grid.shape,
            flags=segmenter.model.flags,
        )
        return cls(measured, examined, types, tuple(dict.fromkeys([*known, *by_hand])), counting)

    @once
    def kept(self) -> "pd.DataFrame":
        """The rows of the cells that count."""
        return self.counting.divide(self.examined.table)[0]

    @once
    def summary(self) -> "pd.DataFrame":
        images = self.counting.compared([self.examined])[0]
        return summarize(images, self.counting.cell_filter, self.names, self.counting.stain)

    def write_report(self, path: Path, ranked_type: str | None) -> None:
        from napari_cytoseg.review.reports.counts import write_count_report

        segmenter, counting = self.measured.writer.segmenter, self.counting
        write_count_report(
            path,
            counting.compared([self.examined])[0],
            lambda _, window: segmenter.slide.levels[0][window.slices],
            cell_filter=counting.cell_filter,
            classifier=self.types,
            ranked_type=ranked_type,
            stain=counting.stain,
            settings=segmenter.model.settings,
        )


def _typed(names: tuple[str, ...], probabilities: np.ndarray, given: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of types. A given one is certain."""
    is_given = given != ""
    return {
        "type": np.where(is_given, given, np.array(names, object)[probabilities.argmax(axis=1)]),
        "type_probability": np.where(is_given, 1.0, probabilities.max(axis=1)),
        **{
            PROBABILITY_OF + name: np.where(is_given, given == name, own)
            for name, own in zip(names, probabilities.T, strict=True)
        },
    }
