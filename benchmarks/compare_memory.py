"""The peak memory of `cytoseg compare` on mosaics of 6000×4000 pixels.

    python benchmarks/compare_memory.py DATA/blood-smear
    python benchmarks/compare_memory.py DATA/tissue-nuclei --spaces 11

The set has images/, strokes/ and truth/. Fewer colour spaces make it quick, and all 11 are the whole command.
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from timing import mosaic

from napari_cytoseg import read_image, read_labels
from napari_cytoseg.cli.main import main
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.review.studies import compare

SHAPE = (4000, 6000)


def write_mosaics(source: Path, target: Path, count: int, *, are_masks: bool) -> str:
    tiles = [read_labels(p, "classes") if are_masks else read_image(p) for p in sorted(source.iterdir())]
    (folder := target / source.name).mkdir()
    for number in range(count):
        (write_classes if are_masks else write_image)(folder / f"{number}.png", mosaic(tiles, SHAPE, number))
    return str(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--images", type=int, default=2)
    parser.add_argument("--spaces", type=int, default=1, help="how many colour spaces to try")
    parser.add_argument("--score-on", choices=("truth", "strokes"), default="truth")
    arguments = parser.parse_args()
    compare.COLOR_SPACES = compare.COLOR_SPACES[: arguments.spaces]
    with tempfile.TemporaryDirectory() as name:
        images, labels = (
            write_mosaics(arguments.set / part, Path(name), arguments.images, are_masks=part != "images")
            for part in ("images", arguments.score_on)
        )
        option, start = "--truth" if arguments.score_on == "truth" else "--labels", time.perf_counter()
        with suppress(SystemExit):
            main(["compare", images, option, labels, "--mask-meaning", "classes", "-o", f"{name}/out"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory {peak / 1e9:.2f} GB, in {time.perf_counter() - start:.0f} s")
