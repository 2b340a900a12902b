from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real labelled images, which may not be redistributed and so live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images in ../shared/data are absent")
    return folder


@pytest.fixture
def cytoseg_command(capsys):
    """Runs a command line, checks its exit status, and returns what it printed."""
    from napari_cytoseg.cli.main import main

    def run(words, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(words.split())
        said = capsys.readouterr()
        assert stopped.value.code == status, said.err
        return said

    return run
