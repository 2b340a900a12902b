import pytest

from napari_cytoseg.batch.verdicts import Verdicts
from napari_cytoseg.core.errors import CytosegError


@pytest.mark.parametrize(
    "text",
    [
        "cell,verdict,author,date,run\r\n1,flagged,,,a\r\n1,accepted,,,a\r\n2,rejected,,,b",
        "\ufeffRun;Cell;Verdict;Note\na;1.0;Accepted;seen twice\n\n",
        "cell, verdict, run\r1, accepted, a\r",
        "cell\tverdict\trun\n1\taccepted\ta\n2",
        "Slide 7\n\ncell,verdict,run\n1,accepted,a\n",
    ],
)
def test_verdicts_outlast_a_spreadsheet_and_a_cut_line(tmp_path, text):
    (path := tmp_path / "verdicts.csv").write_bytes(text.encode())
    Verdicts(path, "a").add(3, "flagged", "Zoë; =1")
    assert list(map(Verdicts(path, "a").get, (1, 2, 3))) == ["accepted", None, "flagged"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,accepted,a\n", "first line"),
        ("cell,verdict,run\n#N/A,accepted,a", "Line 2"),
        ("cell;verdict;run\n1.204;accepted;a", "'1.204'"),
    ],
)
def test_verdicts_that_cannot_be_understood_are_not_dropped_in_silence(tmp_path, text, words):
    (tmp_path / "verdicts.csv").write_bytes(text.encode())
    with pytest.raises(CytosegError, match=words):
        Verdicts(tmp_path / "verdicts.csv", "a")
