from itertools import pairwise

import pytest

from napari_cytoseg import CytosegError, Settings
from napari_cytoseg.formats.settings_file import read_settings, write_settings


def test_every_setting_is_written_with_a_comment_and_read_back(tmp_path):
    paper, path = Settings.preset("paper"), tmp_path / "a.toml"
    write_settings(path, paper)
    assert read_settings(path) == paper
    lines = path.read_text("utf-8").splitlines()
    commented = {line.split(" = ")[0] for above, line in pairwise(lines) if above.startswith("#")}
    assert commented >= set(Settings.model_fields)


def test_a_partial_file_as_notepad_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbf# mine\r\n\r\n  classifier="KNN"  # why\r\n')
    paper = Settings.preset("paper")
    assert read_settings(tmp_path / "a.toml", paper) == paper.replace(classifier="knn")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('clasifier = "svm"', "'clasifier': did you mean classifier"),
        ('classifier = "abacus"', "classifier cannot be 'abacus'"),
        ("\nclassifier = svm", "line 2, 'classifier = svm'"),
        ("seed = 0,5", "line 1, 'seed = 0,5'"),
        ("seed = 1\nseed = 2\n", "line 2.*twice"),
        ("", "empty"),
        ("seed = true", "seed cannot be true"),
        ("[train]\nseed = 1", r"remove the heading \[train\]"),
        pytest.param("#" * 200_000, "limit", id="huge"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CytosegError, match=rf"mine\.toml.*{message}"):
        read_settings(tmp_path / "mine.toml")
