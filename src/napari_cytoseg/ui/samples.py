"""The entries of File > Open Sample."""

from typing import Any

from napari.components import ViewerModel

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, NUCLEUS
from napari_cytoseg.samples.examples import example_clicks
from napari_cytoseg.samples.papanicolaou import Sample, papanicolaou_field
from napari_cytoseg.ui.internals import import_for_layers
from napari_cytoseg.ui.layers.image_files import SAMPLE_CLICKS, SAMPLE_MARK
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
    """Show the Papanicolaou field with its strokes and a few typed cells, made off the GUI thread."""

    def make() -> LayerData:
        import_for_layers()
        arguments = _image_arguments(sample := papanicolaou_field())
        arguments["metadata"] |= {SAMPLE_MARK: sample.strokes, SAMPLE_CLICKS: example_clicks(sample)}
        return sample.image, arguments, "image"

    def show(made: LayerData) -> None:
        strokes.brush = NUCLEUS
        viewer.add_image(made[0], **made[1])

    Runner(status).submit(make, show, "Making the sample")


def _image_arguments(sample: Sample) -> dict[str, Any]:
    metadata = {SAMPLE_MARK: None, PIXEL_SIZE_KEY: sample.pixel_size}
    return {"name": "Papanicolaou sample", "rgb": True, "metadata": metadata}
