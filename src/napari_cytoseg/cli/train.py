"""`cytoseg train`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.terminal import listed, say, showing_progress, warn
from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OutputManifest
from napari_cytoseg.formats.reading import naming

if TYPE_CHECKING:
    from napari_cytoseg.cli.labelled import Labelled
    from napari_cytoseg.segmentation.model import Model

_CACHE_BYTES = 192 << 20


def train(
    images: options.Images,
    labels: Annotated[
        Path,
        typer.Option(
            metavar="PATH",
            help="Strokes, full masks, GeoJSON or ROIs, named after their images, or a project.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    settings: options.SegmentSettings,
    hints: options.Hints,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn a model from painted strokes or full masks, and cell types from outlines that have them.

    Example: cytoseg train images --labels strokes -o smear.cytoseg
    """
    chosen = settings.resolve()
    manifest = OutputManifest.of_file(output, overwrite=overwrite)
    manifest.check()

    from napari_cytoseg.batch.folders import refuse_overwriting
    from napari_cytoseg.cli.labelled import read_labelled
    from napari_cytoseg.core.cache import StageCache
    from napari_cytoseg.review.studies.specimens import kinds_among, train_on

    found = read_labelled(images, labels, hints)
    specimens = list(found.specimens.values())
    refuse_overwriting([output], [*found.inputs, *filter(None, [settings.file])])
    if found.failures and output.exists():
        raise CytosegError(f"{output} was kept, because its replacement would lack the files above.")
    with showing_progress("Training"), naming(labels):
        caching = {"cache": StageCache(_CACHE_BYTES), "keys": [specimen.key for specimen in specimens]}
        model, kinds = train_on(specimens, chosen, **caching), kinds_among(specimens, **caching)
    if len(kinds) > 1:
        names = "; ".join(listed([Path(specimen.name) for specimen in kind]) for kind in kinds)
        warn(
            f"The images are of {len(kinds)} unlike kinds, by stain or size: {names}. "
            "One model learns from all of them, and may be much worse than a model for each."
        )
    if found.typed:
        model = _with_types(model, found)
    with manifest.replacing() as draft:
        model.save(draft.path(output.suffix))
    classes = ", ".join(CLASS_NAMES[value] for value in model.classes)
    say(f"Learnt {classes} from {counted(len(specimens), 'image')}, written to {output}.")
    if found.failures:
        raise typer.Exit(1)


def _with_types(model: "Model", found: "Labelled") -> "Model":
    """Too few types are no reason to lose the model."""
    from napari_cytoseg.cell_types.classifier import TypeClassifier, what_is_missing
    from napari_cytoseg.segmentation.type_training import type_examples

    with showing_progress("Learning the types"):
        rows, types = type_examples(model, (read() for read in found.typed))
    try:
        classifier = TypeClassifier.fit(rows, types, found.type_names or sorted(set(types)))
    except CytosegError as error:
        warn(f"No cell types were learnt. {error}")
        return model
    if missing := what_is_missing(types):
        warn(missing)
    counts = (f"{name} ({count:,})" for name, count in classifier.example_counts.items() if count)
    say(f"Learnt the types {', '.join(counts)}.")
    return replace(model, types=classifier)
