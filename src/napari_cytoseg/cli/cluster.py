"""`cytoseg cluster`."""

from napari_cytoseg.cli import options
from napari_cytoseg.cli.folders import run_folder


def cluster(
    images: options.Images,
    output: options.OutputFolder,
    settings: options.ClusterSettings,
    pixel_size: options.PixelSize = None,
    plane: options.Plane = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find regions of even colour, and a skin lesion's border, with no strokes.

    Writes NAME_regions.tif and NAME_lesion.png for each image, and regions.csv.

    Example: cytoseg cluster moles --scope lesion -o results
    """
    from napari_cytoseg.scale.cluster_job import LESION, REGIONS, ClusterJob
    from napari_cytoseg.scale.folders import find_inputs

    job = ClusterJob(settings=settings.resolve(), output=output, pixel_size=pixel_size, plane=plane)
    run_folder(
        job, find_inputs(images, output, [REGIONS, LESION]), [output / "regions.csv"], "region", scheduler
    )
