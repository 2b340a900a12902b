import io
import json
import zipfile

import cv2
import numpy as np
import pytest

import napari_cytoseg as cytoseg
from napari_cytoseg.core.errors import CytosegError

NUCLEI = {"small": (7, (70, 40, 130)), "large": (11, (110, 60, 110))}


def field(seed):
    """Sixteen cells of two types: the image, strokes, and a click on each cell."""
    rng = np.random.default_rng(seed)
    image, strokes, clicks = np.full((256, 256, 3), 235, np.uint8), np.zeros((256, 256), np.uint8), []
    strokes[:3] = 1
    for place, name in enumerate(rng.permutation(list(NUCLEI) * 8).tolist()):
        y, x = 32 + 64 * (place // 4), 32 + 64 * (place % 4)
        cv2.circle(image, (x, y), 22, (170, 190, 215), -1)
        cv2.circle(image, (x, y), *NUCLEI[name], -1)
        cv2.circle(strokes, (x, y), 17, 2, 2)
        cv2.circle(strokes, (x, y), 4, 3, -1)
        clicks.append((y, x, name))
    return (image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8), strokes, clicks


IMAGE, STROKES, CLICKS = field(0)


@pytest.fixture(scope="module")
def plain():
    return cytoseg.train([IMAGE], [STROKES])


@pytest.fixture(scope="module")
def typed(plain):
    return plain.with_types([IMAGE], [[*CLICKS, (1, 1, "small"), (-40, 9000, "large")]])


def test_clicks_type_the_cells_of_another_image(plain, typed):
    image, _, clicks = field(1)
    result = typed.segment(image)
    table = result.table.set_index("cell")
    assert [table["type"][result.cells[y, x]] for y, x, _ in clicks] == [name for *_, name in clicks]
    assert table["type_probability"].between(0.5, 1).all()
    assert result.found.attributes["type"] == table["type"].to_dict() == result.found.outlines.types
    assert typed.types.example_counts == {"small": 8, "large": 8, "Not a cell": 0}
    assert "type" not in plain.segment(image).table


def test_bare_glass_has_the_columns_and_no_rows(typed):
    table = typed.segment(np.full((64, 64, 3), 235, np.uint8)).table
    assert table.empty
    assert {"type", "type_probability"} <= set(table)


@pytest.mark.parametrize(
    ("clicks", "said"),
    [
        ([[]], "click a few cells of each"),
        ([[(1, 1, "small"), (2, 2, "large")]], "click a few cells of each"),
        ([[c for c in CLICKS if c[2] == "small"]], "one type, small"),
        ([[(32, 32)]], "A click is a row, a column and a name"),
        ([[(np.nan, 32, "small")]], "A click is a row, a column and a name"),
        ([CLICKS, CLICKS], "one list for each image"),
    ],
)
def test_clicks_that_cannot_teach_say_what_to_do(plain, clicks, said):
    with pytest.raises(CytosegError, match=said):
        plain.with_types([IMAGE], clicks)


def test_types_are_saved_with_the_model(plain, typed, tmp_path):
    typed.save(tmp_path / "a.cytoseg")
    opened = cytoseg.Model.load(tmp_path / "a.cytoseg")
    assert opened.segment(IMAGE).table.equals(typed.segment(IMAGE).table)
    assert opened.checksum == typed.checksum != plain.checksum


def test_damaged_types_are_refused_or_still_work(typed, tmp_path):
    typed.save(path := tmp_path / "a.cytoseg")
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    saved, examples, labels = json.loads(entries["model.json"]), typed.types.examples, typed.types.labels

    def described(types):
        return {"model.json": json.dumps(saved | {"types": types})}

    def holding(name, array):
        np.save(stream := io.BytesIO(), array)
        return {f"type_{name}.npy": stream.getvalue()}

    junk = [None, 3, "ab", [], {}, [1, 2, "Not a cell"], [["a"]], ["a", "a", "Not a cell"], ["Not a cell"]]
    refused = [described(value) for value in junk]
    refused += [described(saved["types"] | {key: value}) for key in saved["types"] for value in junk]
    refused += [holding("labels", a) for a in (labels * 0, labels - 1, labels + 9, labels / 1, labels[1:])]
    refused += [holding("examples", a) for a in (examples.T, examples[0], examples * 1e30, examples * np.nan)]
    refused += [holding(name, a) for name in ("labels", "examples") for a in (np.int64(1), labels[:0])]
    rng = np.random.default_rng(0)
    odd = [examples * 0, *(examples * 10 ** rng.uniform(-30, 3, examples.shape) for _ in range(10))]
    for change in refused + [holding("examples", a.astype(np.float32)) for a in odd]:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in (entries | change).items():
                archive.writestr(name, data)
        if change in refused:
            with pytest.raises(CytosegError, match="damaged"):
                cytoseg.Model.load(path)
        else:
            assert np.allclose(cytoseg.Model.load(path).types.predict(examples).probabilities.sum(1), 1)
