from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real labelled images, which may not be redistributed and so live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images in ../shared/data are absent")
    return folder
