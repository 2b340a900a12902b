import drawn
import pytest
from driving import settle_dock

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels


@pytest.fixture
def give_reading():
    """Gives an image the outlines of the drawn cells at these centres, as if imported."""

    def give(entry, name="truth", centres=drawn.CENTRES):
        numbers, classes = drawn.distances(centres).argmin(axis=0) + 1, drawn.truth(centres)
        outlines = Outlines(outlines_from_labels(numbers * (classes > 1), numbers * (classes == 3)))
        entry.change(entry.work.with_annotation(Annotation.standalone(name, "", outlines)))

    return give


@pytest.fixture
def entries(session, tmp_path):
    """Four fields, of which the first is painted and the second on show."""
    entries, _ = session.project.add_files(drawn.write_fields(tmp_path, 4))
    drawn.paint(entries[0], drawn.strokes())
    session.show(entries[1])
    return entries


@pytest.fixture
def dock(session, entries):
    from napari_cytoseg.ui.review.dock import ReviewDock

    dock = ReviewDock(session.viewer)
    dock.resize(340, 640)
    dock.show()
    settle_dock(dock)
    yield dock
    session.close()
    dock.deleteLater()
