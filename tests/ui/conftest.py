import os
import sys

import pytest

HAS_DISPLAY = not sys.platform.startswith("linux") or bool(os.environ.get("DISPLAY"))
if not HAS_DISPLAY:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """Unsaved work goes here, not into the real user's data folder."""
    monkeypatch.setenv("CYTOSEG_HOME", str(tmp_path / "home"))


@pytest.fixture
def session(qapp):
    """A session of a viewer with no window, which is enough for all but mouse events."""
    from napari.components import ViewerModel
    from npe2 import PluginManager

    from napari_cytoseg.ui.session import session_of

    PluginManager.instance().discover()  # For napari's own readers.
    session = session_of(ViewerModel())
    yield session
    session.close()


@pytest.fixture
def window_session(qapp):
    """A session of a real viewer, shown at a laptop's size."""
    if not HAS_DISPLAY:
        pytest.skip("a real viewer needs a display, such as xvfb-run gives")
    import napari

    from napari_cytoseg.ui.session import session_of

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    session = session_of(viewer)
    yield session
    session.close()
    viewer.close()
