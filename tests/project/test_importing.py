import drawn

from napari_cytoseg import evaluate, train
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.importing import ClassMask, Imported
from napari_cytoseg.project.project import Project


def test_touching_cells_are_not_wrong_against_an_imported_mask_of_classes(tmp_path):
    touching = [(60, 50), (60, 90), (60, 130)]
    result = train([drawn.field()], [drawn.strokes()]).segment(drawn.field(1, touching))
    write_image(tmp_path / "a.png", result.image)
    write_classes(tmp_path / "truth.png", drawn.truth(touching))
    project = Project.create(tmp_path / "project")
    (entry,), _ = project.add_files([tmp_path / "a.png"])
    Imported.read(entry, ClassMask(tmp_path / "truth.png", None, as_strokes=False)).apply("")
    project.close()

    project = Project.open(tmp_path / "project")
    truth = compose(project.entries[0].work.annotation, None, Window.of(drawn.SHAPE))
    project.close()
    assert (len(result.table), len(truth)) == (3, 1)
    assert evaluate(result, truth).cell_f1 == evaluate(result, drawn.truth(touching)).cell_f1 == 1
