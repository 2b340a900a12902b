"""How fast slides and folders are, and how little tiles change. Run `python benchmarks/slides.py --help`.

DATA is a folder of sets, each with `images/` of one size and `strokes/` for them.
"""

import itertools
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tifffile
import typer
from labelled import read_set, trained
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.slides import OUTLINES, Request, SlideResult, SlideRun
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.formats.slides.opening import open_slide
from napari_cytoseg.review.scoring.objects import match_cells

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scans import agreement, read_outputs, write_pyramid

app = typer.Typer(add_completion=False)

# Windows cannot delete a slide that is still open.
scratch = partial(TemporaryDirectory, ignore_cleanup_errors=True)

SETS = ["pap-fields", "tissue-nuclei", "blood-smear"]


class Mosaic:
    """A set's fields side by side without end, each drawn and mirrored at random, and a model for them."""

    def __init__(self, folder: Path) -> None:
        cases = read_set(folder)
        self.fields, self.model = [case.image for case in cases], trained(cases[:4])

    def window(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        high, wide = self.fields[0].shape[:2]
        rows, columns = (
            range(top // high, -(-(top + height) // high)),
            range(left // wide, -(-(left + width) // wide)),
        )
        block = np.vstack([np.hstack([self._field(row, column) for column in columns]) for row in rows])
        return np.ascontiguousarray(block[top % high :, left % wide :][:height, :width])

    def write(self, path: Path, side: int) -> None:
        """As scanners do: JPEG tiles of 256 pixels."""
        starts = range(0, side, 256)
        tiles = (self.window(top, left, 256, 256) for top, left in itertools.product(starts, starts))
        tifffile.imwrite(
            path, tiles, shape=(side, side, 3), dtype="u1", tile=(256, 256), compression="jpeg", bigtiff=True
        )

    def _field(self, row: int, column: int) -> np.ndarray:
        index, down, across = np.random.default_rng([row, column]).integers((len(self.fields), 2, 2))
        return self.fields[index][:: 1 - 2 * down, :: 1 - 2 * across]


def clocks() -> np.ndarray:
    """Seconds on the wall, and of CPU in this process and its finished children."""
    return np.array([time.perf_counter(), sum(psutil.Process().cpu_times()[:4])])


def run(*words: object) -> tuple[np.ndarray, float]:
    """The `clocks` that a command takes from start to exit, and the peak MB of all its processes."""
    start, own, peak = clocks(), time.process_time(), 0
    script = "from napari_cytoseg.cli.main import main; main()"
    with psutil.Popen([sys.executable, "-c", script, *map(str, words)], stdout=subprocess.DEVNULL) as command:
        for tick in itertools.takewhile(lambda _: command.poll() is None, itertools.count()):
            with suppress(psutil.Error):
                if tick % 50 == 0:  # Listing processes is slow.
                    family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.02)
    assert command.returncode == 0
    return clocks() - start - (0, time.process_time() - own), peak / 1e6


def in_memory(model: cytoseg.Model, images: list[np.ndarray]) -> np.ndarray:
    """The `clocks` a megapixel, for the label images and the table."""
    seconds = np.zeros(2)
    for index, image in enumerate([images[0][:512, :512], *images]):  # The first loads the kernels.
        start = clocks()
        result = model.segment(image)
        _ = result.cells, result.nuclei, result.table
        seconds += (index > 0) * (clocks() - start)
    return seconds / sum(image.size / 3e6 for image in images)


def told(seconds: np.ndarray) -> str:
    return "{:.1f} s ({:.1f} s of CPU)".format(*seconds)


@app.command()
def seams(data: Path, sets: list[str] = SETS, side: int = 2400, tiles: list[int] = (512, 1056)) -> None:
    """Tiled against untiled. A tile of 0 is the default."""
    for name in sets:
        mosaic = Mosaic(data / name)
        image = mosaic.window(0, 0, side, side)
        whole = mosaic.model.segment(image)
        with scratch() as folder:
            path = write_pyramid(Path(folder, "mosaic.tif"), image, tile=(256, 256))
            for tile in tiles:
                result = cytoseg.segment_slide(path, mosaic.model, Path(folder, "out"), tile=tile or None)
                pixels, _ = agreement(read_outputs(result.folder), whole)
                found = Cells.from_outlines(read_geojson(result.folder / OUTLINES), image.shape)
                fits = match_cells(found, whole.found, np.ones(image.shape[:2], bool)).true.iou
                cells = (fits > 0.9).sum() / max(len(fits), result.cells)
                print(f"{name}, tile {tile}: {pixels:.4%} of pixels, {cells:.3%} of {result.cells:,} cells")


@app.command()
def rate(data: Path, sets: list[str] = SETS, megapixels: list[int] = (100,)) -> None:
    """Time and memory of `cytoseg slide`, beside segmenting parts of the same slide in memory."""
    for name, size in itertools.product(sets, megapixels):
        mosaic, side = Mosaic(data / name), round((size * 1e6) ** 0.5)
        with scratch() as folder:
            slide, model, output = (Path(folder, name) for name in ("slide.tif", "model", "out"))
            mosaic.model.save(model)
            mosaic.write(slide, 512)
            run("slide", slide, "--model", model, "-o", Path(folder, "first"), "--tile", 256)  # Compiles.
            start, _ = run("slide", slide, "--model", model, "-o", Path(folder, "small"))
            mosaic.write(slide, side)
            level = open_slide(slide).levels[0]
            parts = [level[at : at + 2048, at : at + 2048] for at in range(0, min(side - 2047, 6144), 2048)]
            before = in_memory(mosaic.model, parts)
            seconds, peak = run("slide", slide, "--model", model, "-o", output)
            memory = size * np.mean([before, in_memory(mosaic.model, parts)], axis=0)
            written = sum(path.stat().st_size for path in output.rglob("*"))
            cells, halo = SlideResult.read(output).cells, mosaic.model.tiling().halo
            print(f"{name}, {size} MP, halo {halo}, {cells:,} cells: {told(seconds)}, {peak:.0f} MB")
            print(f"  read {slide.stat().st_size / 1e6:.0f} MB, wrote {written / 1e6:.0f} MB")
            print(f"  labels and table in memory: {told(memory)}; a slide of 512×512: {told(start)}")
            for title, taken in (("the slide's rate", seconds), ("without that start", seconds - start)):
                print("  {}: {:.0%} by the wall, {:.0%} by CPU".format(title, *(memory / taken)), flush=True)


@app.command()
def corrections(data: Path, sets: list[str] = SETS[1:2], megapixels: int = 100) -> None:
    """How long a segmented slide's counts, and then its files, take to follow a deleted cell and a type."""
    for name in sets:
        mosaic, side = Mosaic(data / name), round((megapixels * 1e6) ** 0.5)
        seen = mosaic.model.segment(mosaic.window(0, 0, 512, 512))
        deleted = Annotation(cleared=(seen.outlines[0].extent,))
        mended = Request(corrections=Corrections(deleted, np.zeros((0, 3), int)))
        typed = [
            replace(mended, types=TypeClassifier.fit(seen.features.values[: 2 * n], ["a", "b"] * n))
            for n in (1, 2)
        ]
        steps = {"segmenting": Request(), "a deleted cell": mended}
        steps |= {"the first types": typed[0], "another example": typed[1]}
        with scratch() as folder:
            mosaic.write(slide := Path(folder, "slide.tif"), side)
            kept, counted = SlideRun.of(open_slide(slide), mosaic.model, Path(folder, "out")), []
            for step, request in steps.items():
                start = clocks()
                result = kept.update(request, lambda _, at=counted: at.append(clocks()), is_first=not counted)
                times = f"counts after {told(counted[-1] - start)}, files after {told(clocks() - start)}"
                print(f"{name}, {result.cells:,} cells, {step}: {times}", flush=True)
            sizes = [sum(p.stat().st_size for p in at.rglob("*")) / 1e6 for at in (kept.output, kept.work)]
            print("  {:.0f} MB, of which {:.0f} MB are kept work".format(*sizes))


@app.command()
def fields(data: Path, sets: list[str] = SETS[:1], count: int = 2000) -> None:
    """`cytoseg segment` on one large field, and on a folder of small ones."""
    for name in sets:
        mosaic = Mosaic(data / name)
        with scratch() as temporary:
            folder = Path(temporary)
            mosaic.model.save(model := folder / "model")
            for attempt, (width, height) in enumerate([(752, 574), (752, 574), (2048, 2048), (6000, 4000)]):
                Image.fromarray(mosaic.window(0, 0, height, width)).save(folder / "field.jpg", quality=95)
                seconds, peak = run(
                    "segment", folder / "field.jpg", "--model", model, "-o", folder / str(attempt)
                )
                if attempt:  # The first compiles.
                    print(f"{name}, {width}×{height}: {told(seconds)}, {peak:.0f} MB")
            for index in range(count):
                path = folder / "in" / str(index // 100) / f"{index % 100}.jpg"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(mosaic.fields[index % len(mosaic.fields)]).save(path, quality=95)
            for attempt in ("first run", "again") if count else ():
                seconds, peak = run("segment", folder / "in", "--model", model, "-o", folder / "out")
                print(f"{name}, {count:,} fields, {attempt}: {told(seconds)}, {peak:.0f} MB")
            alone = count * mosaic.fields[0].size / 3e6 * in_memory(mosaic.model, mosaic.fields)
            print(f"{name}, {count:,} fields in memory, one after another: {told(alone)}")


if __name__ == "__main__":
    app()
