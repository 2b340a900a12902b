import re
from pathlib import Path

from napari_cytoseg.cli.segment import Extra
from napari_cytoseg.formats.cell_files import CELL_FILES, LABEL_IMAGES

ROOT = Path(__file__).parents[1]


def test_every_path_that_the_architecture_names_exists():
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    homes = ROOT, ROOT / "src/napari_cytoseg", ROOT / "src/napari_cytoseg/ui"
    assert len(paths) > 40
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []


def test_the_command_offers_every_kind_of_file():
    optional = {kind for kind, file in CELL_FILES.items() if file.title != LABEL_IMAGES}
    assert set(Extra) == optional | {"xlsx"}
