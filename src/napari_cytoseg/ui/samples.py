"""The entries of File > Open Sample."""

from typing import Any

from napari.components import ViewerModel

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, NUCLEUS
from napari_cytoseg.samples.papanicolaou import Sample, papanicolaou_field
from napari_cytoseg.ui.internals import import_for_layers
from napari_cytoseg.ui.layers.image_files import SAMPLE_MARK
from napari_cytoseg.ui.layers.overlays import label_colormap
from napari_cytoseg.ui.layers.placement import PIXEL_SIZE_KEY
from napari_cytoseg.ui.layers.stroke_layer import StrokeLayer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status

LayerData = tuple[Any, dict[str, Any], str]


def papanicolaou() -> list[LayerData]:
    sample = papanicolaou_field()
    colors = {value: color for value, color in CLASS_COLORS.items() if value != BACKGROUND}
    truth = {
        "name": "Papanicolaou truth",
        "colormap": label_colormap(colors),
        "opacity": 0.5,
        "visible": False,
    }
    return [(sample.image, _image_arguments(sample), "image"), (sample.truth, truth, "labels")]


def immunohistochemistry() -> list[LayerData]:
    from skimage.data import immunohistochemistry

    arguments = {"name": "Immunohistochemistry", "rgb": True, "metadata": {SAMPLE_MARK: None}}
    return [(immunohistochemistry(), arguments, "image")]


def open_painted_sample(viewer: ViewerModel, strokes: StrokeLayer, status: Status) -> None:
    """Show the Papanicolaou field with its strokes, made off the GUI thread."""

    def make() -> Sample:
        import_for_layers()
        return papanicolaou_field()

    def show(sample: Sample) -> None:
        arguments = _image_arguments(sample)
        arguments["metadata"][SAMPLE_MARK] = sample.strokes
        strokes.brush = NUCLEUS
        viewer.add_image(sample.image, **arguments)

    Runner(status).submit(make, show, "Making the sample")


def _image_arguments(sample: Sample) -> dict[str, Any]:
    metadata = {SAMPLE_MARK: None, PIXEL_SIZE_KEY: sample.pixel_size}
    return {"name": "Papanicolaou sample", "rgb": True, "metadata": metadata}
