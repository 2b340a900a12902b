"""A real scheduler and two worker processes, which these tests start, on loopback."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster
from PIL import Image
from scans import FatalJob, visible_files, write_pyramid

from napari_cytoseg.batch import tasks
from napari_cytoseg.batch.folders import run_jobs
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pairing import find_images


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        dask.config.set(
            {"distributed.scheduler.allowed-failures": 1, "distributed.deploy.lost-worker-timeout": "10m"}
        ),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
    ):
        yield cluster


def test_a_killed_worker_changes_nothing(command, cluster, mosaic, field):
    write_pyramid("a.tif", mosaic, field.pixel_size)
    words = "slide a.tif --model a.cytoseg --tile 256"
    command(f"{words} -o calm")
    with Client(cluster, set_as_default=False) as client:
        victim = psutil.Process(min(client.run(os.getpid).values()))
    done_then, ended = [], threading.Event()

    def kill_in_mid_run():
        while len(tiles := list(Path("out").glob(".cytoseg/slide/*/tiles/*.npz"))) < 4 and not ended.wait(
            0.01
        ):
            pass
        victim.kill()
        done_then.append(len(tiles))

    killer = threading.Thread(target=kill_in_mid_run)
    killer.start()
    try:
        command(f"{words} -o out --scheduler {cluster.scheduler_address}")
    finally:
        ended.set()
        killer.join()
    assert 4 <= done_then[0] < 24
    assert visible_files(Path("out")) == visible_files(Path("calm"))


@pytest.mark.parametrize("words", ["segment in --model a.cytoseg", "cluster in"])
def test_a_folder_gives_the_same_files_on_a_cluster(command, cluster, field, words):
    Path("in").mkdir()
    for index in range(3):
        Image.fromarray(field.image[100 * index :][:120, 300:440]).save(f"in/{index}.png")
    Path("in/bad.png").touch()
    command(f"{words} -o here", 1)
    assert "bad.png" in command(f"{words} -o there --scheduler {cluster.scheduler_address}", 1)
    assert visible_files(Path("there")) == visible_files(Path("here"))


def test_a_file_that_ends_its_workers_is_reported_and_the_rest_go_on(cluster, tmp_path):
    for name in ("a", "fatal", "z"):
        (tmp_path / f"{name}.png").touch()
    outcomes = []
    with tasks.working_in(tmp_path / "state", cluster.scheduler_address) as engine:
        run_jobs(FatalJob(output=tmp_path), find_images(tmp_path), engine, outcomes.append)
    errors = {outcome.file.name: outcome.error for outcome in outcomes}
    assert "memory" in errors.pop("fatal") and errors == {"a": "", "z": ""}


@pytest.mark.skipif(os.name == "nt", reason="a held lock cannot be moved there")
def test_a_worker_that_does_not_share_the_folder_refuses(cluster, tmp_path):
    with tasks.working_in(tmp_path / "state", cluster.scheduler_address) as engine:
        (tmp_path / "state").rename(tmp_path / "elsewhere")
        with pytest.raises(CytosegError, match="cannot see"):
            engine(abs, [1], print)


def test_no_scheduler_gets_one_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "tcp://127.0.0.1:{1}".format(*silent.getsockname())
        with pytest.raises(CytosegError, match="No Dask scheduler"), tasks.working_in(tmp_path, address):
            pass


@contextmanager
def running(program, *words, package=True):
    script = "" if package else "import sys; sys.modules['napari_cytoseg'] = None; "
    script += f"from distributed.cli.dask_{program} import main; main()"
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with subprocess.Popen(
        [sys.executable, "-c", script, *words, *local], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
        finally:
            process.kill()


def test_waiting_for_a_worker_is_said_and_one_without_the_package_is_named(tmp_path, caplog):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        tasks.working_in(tmp_path, empty.scheduler_address) as engine,
        running("worker", empty.scheduler_address, "--no-nanny", package=False),
        pytest.raises(CytosegError, match=r"A worker cannot load napari-cytoseg"),
    ):
        engine(abs, [1], print)
    assert caplog.text.count("has no worker") == 1


def test_a_scheduler_needs_none_of_our_code(command, field, tmp_path):
    Image.fromarray(field.image[:120, 300:440]).save("a.png")
    file = tmp_path / "scheduler.json"
    with (
        running("scheduler", "--port", "0", "--scheduler-file", file, package=False),
        Client(scheduler_file=str(file), set_as_default=False) as client,
        running("worker", client.scheduler.address, "--no-nanny"),
    ):
        assert "in 1 image" in command(
            f"segment a.png --model a.cytoseg -o out --scheduler {client.scheduler.address}"
        )
