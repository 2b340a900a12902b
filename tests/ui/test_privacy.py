import socket

import drawn
import pytest
from driving import add_strokes, answer_dialogs, choose, settle

from napari_cytoseg.cli.main import main
from napari_cytoseg.project.exporting import WRITERS
from napari_cytoseg.ui.project.dock import ProjectDock
from napari_cytoseg.ui.samples import immunohistochemistry
from napari_cytoseg.ui.segment.dock import SegmentDock


@pytest.fixture
def requests(monkeypatch):
    """Every attempt to use the network is refused before it leaves the process, and noted."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("the network is blocked in this test")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)
    return attempts


def test_the_block_sees_a_request(requests):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(OSError, match="blocked"):
        socket.create_connection(server.getsockname())
    assert len(requests) == 1


def test_samples_docks_exports_and_commands_make_no_request(requests, session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    segment, project = SegmentDock(session.viewer), ProjectDock(session.viewer)
    assert immunohistochemistry()[0][0].shape == (512, 512, 3)
    segment.try_sample.click()
    settle(session)
    assert len(session.live.cells) > 50
    session.open.images(drawn.write_fields(tmp_path / "fields", 2))
    settle(session)
    add_strokes(session, drawn.strokes())
    settle(session)
    project.readings.approve.click()
    settle(session)
    answer_dialogs(monkeypatch, "a.cytoseg", *["out"] * len(WRITERS), "out/cells.xlsx", "set")
    segment.save_model.click()
    for names in [*(("This image", kind) for kind in [*WRITERS, "Table"]), ("Training set",)]:
        choose(project.menus["Export"], *names)
        settle(session)
    for command in ("segment fields --model a.cytoseg -o cells", "cluster fields -o regions"):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(command.split())
    for name in ("out/field 0.geojson", "set/splits.json", "cells/cells.csv", "regions/regions.csv"):
        assert (tmp_path / name).exists()
    assert requests == []
