import pytest

from napari_cytoseg import CytosegError
from napari_cytoseg.formats.result_files import read_types


def types_in(folder, text):
    (folder / "cells.csv").write_bytes(text.encode())
    return read_types(folder / "cells.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffimage;cell;nc_ratio;type\r\na.png;1;0,25;LSIL\r\na.png;1204;0,5;Not a cell\r\n;;;\r\n",
        "Image \tCell \tType \na.png\t1.0\t LSIL \n  \na.png\t1204.0\tNot a cell",
        'Ward 3, May\n\nimage, cell, type\na.png, 1, "LSIL"\na.png, 1204, Not a cell\n',
        "sep=;\nimage;cell;type\na.png;1;LSIL\na.png;1204;Not a cell\n",
    ],
)
def test_types_outlast_a_spreadsheet(tmp_path, text):
    assert types_in(tmp_path, text) == {"a": {1: "LSIL", 1204: "Not a cell"}}


@pytest.mark.parametrize("number", ["1.204", "1,204", "1.000", "#N/A"])
def test_a_doubtful_number_is_named_with_its_line(tmp_path, number):
    with pytest.raises(CytosegError, match=f"Line 3 .* has '{number}'"):
        types_in(tmp_path, f"image;cell;type\na.png;1;LSIL\na.png;{number};HSIL\n")


def test_a_table_without_types_gives_none(tmp_path):
    assert types_in(tmp_path, "image,cell,nc_ratio\na.png,1,0.25\n") == {}
