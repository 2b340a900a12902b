"""What cell types cost, in processor time: `python benchmarks/type_speed.py DATA`."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from labelled import read_set
from timing import mosaic

import napari_cytoseg as cytoseg
from napari_cytoseg.cell_types.classifier import MOST_EXAMPLES, TypeClassifier

SETS = ("blood-smear", "pap-fields", "tissue-nuclei")
SHAPE = (1024, 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    for name in SETS:
        cases = read_set(data / name)
        model = cytoseg.train([case.image for case in cases[:3]], [case.strokes for case in cases[:3]])
        image = mosaic([case.image for case in cases], SHAPE)
        rows = model.segment(image).features.values
        examples, types = rng.choice(rows, MOST_EXAMPLES), rng.choice(list("abcde"), MOST_EXAMPLES).tolist()
        model, times = replace(model, types=TypeClassifier.fit(examples[:50], types[:50])), []
        for _ in range(4):
            start, result = time.process_time(), model.segment(image)
            result.untyped.measure(image)
            middle = time.process_time()
            len(result.found)
            times.append((middle - start, time.process_time() - middle))
        plain, added = np.median(times[1:], 0)
        print(
            f"{name}: {len(rows)} cells, labels and table {plain * 1e3:.0f} ms, types add {added / plain:.0%}"
        )
    for count in (50, MOST_EXAMPLES):
        cells, start = rng.choice(rows, 2000), time.process_time()
        TypeClassifier.fit(examples[:count], types[:count]).predict(cells)
        print(
            f"learning {count} examples and typing 2,000 cells: {(time.process_time() - start) * 1e3:.0f} ms"
        )


if __name__ == "__main__":
    main()
