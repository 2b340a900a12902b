from pathlib import Path

import numpy as np
import pytest

import napari_cytoseg as cytoseg
from napari_cytoseg.samples.papanicolaou import papanicolaou_field


@pytest.fixture(scope="package")
def field():
    return papanicolaou_field()


@pytest.fixture(scope="package")
def model(field):
    return cytoseg.train([field.image], [field.strokes], pixel_size=field.pixel_size)


@pytest.fixture(scope="package")
def mosaic(field):
    return np.pad(field.image, ((0, 426), (0, 748), (0, 0)), "symmetric")


@pytest.fixture
def command(model, tmp_path, monkeypatch, cytoseg_command):
    """Runs a command in a folder that has the model."""
    monkeypatch.chdir(tmp_path)
    model.save(Path("a.cytoseg"))
    return lambda *arguments: "{0.out}{0.err}".format(cytoseg_command(*arguments))
