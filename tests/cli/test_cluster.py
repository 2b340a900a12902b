from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from dermoscopy import mole, skin
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.cli.main import main


@pytest.fixture
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    rng = np.random.default_rng(0)
    image = mole(rng)[0]
    Image.fromarray(image).save("in/mole.png")
    Image.fromarray(skin(rng)).save("in/skin.png")
    return image


def run(options=""):
    with pytest.raises(SystemExit) as ended:
        main(f"cluster in -o out {options}".split())
    return ended.value.code


def test_the_command_gives_the_pixels_of_the_api(image, capsys):
    assert run("--color-plane lab --pixel-size 20") == 0
    found = cytoseg.cluster(image, cytoseg.Settings(color_plane="LAB"))
    assert np.array_equal(tifffile.imread("out/mole_regions.tif"), found.regions)
    assert np.array_equal(Image.open("out/mole_lesion.png"), 255 * found.lesion)
    areas = pd.read_csv("out/regions.csv").groupby("image")["lesion_area_um2"].first()
    assert areas.to_dict() == {"mole.png": 400 * found.lesion.sum(), "skin.png": 0}
    assert "skin.png: No lesion" in capsys.readouterr().err


def test_problems_are_named_and_the_rest_goes_on(image, capsys):
    Path("in/broken.png").write_bytes(b"no picture")
    assert run("--scope lesion --cmeans-iterations 1") == 1
    errors = capsys.readouterr().err
    assert "broken.png" in errors
    assert "mole.png: Fuzzy c-means had not converged" in errors
    assert errors.count("No lesion") == 1
    table = pd.read_csv("out/regions.csv")
    assert set(table["image"]) == {"mole.png"}
    assert not table["converged"].any()
