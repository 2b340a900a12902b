"""`cytoseg cluster`."""

from napari_cytoseg.cli import options
from napari_cytoseg.cli.folders import run_on_images


def cluster(
    images: options.Images,
    output: options.OutputFolder,
    settings: options.ClusterSettings,
    pixel_size: options.PixelSize = None,
    plane: options.Planes = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find regions of even colour, and a skin lesion's border, with no strokes.

    Writes NAME_regions.tif and NAME_lesion.png for each image, and regions.csv.

    Example: cytoseg cluster moles --scope lesion -o results
    """
    from napari_cytoseg.batch.cluster_job import ClusterJob

    job = ClusterJob(settings=settings.resolve(), output=output, pixel_size=pixel_size, overwrite=overwrite)
    run_on_images(job, images, plane, [output / "regions.csv"], "region", scheduler)
