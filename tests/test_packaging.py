import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def allows(releases, **system):
    extras = PROJECT["optional-dependencies"]
    needs = map(Requirement, PROJECT["dependencies"] + extras["gui"] + extras["slide"])
    return all(
        releases[need.name] in need.specifier
        for need in needs
        if need.name in releases and (need.marker is None or need.marker.evaluate(system))
    )


@pytest.mark.parametrize(
    ("tifffile", "zarr", "works"),
    [
        ("2026.5.2", "3.4.2", True),
        ("2026.3.3", "3.4.2", False),
        ("2026.5.2", "3.1.2", False),
        ("2026.12.12", "3.5.0", False),
    ],
)
def test_only_a_tifffile_and_a_zarr_that_read_slides_together_are_allowed(tifffile, zarr, works):
    assert allows({"tifffile": tifffile, "zarr": zarr}, python_version="3.12") == works


@pytest.mark.parametrize(
    ("machine", "name", "with_wheel", "without"),
    [
        ("x86_64", "numba", "0.62.1", "0.68.1"),
        ("x86_64", "opencv-python-headless", "4.11.0.86", "5.0.0.93"),
        ("arm64", "opencv-python-headless", "5.0.0.93", "5.1.0.95"),
        ("arm64", "pyqt6", "6.11.0", "6.12.2"),
    ],
)
def test_macs_get_releases_with_wheels_for_macos_13(machine, name, with_wheel, without):
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    assert allows({name: with_wheel}, **mac) and not allows({name: without}, **mac)
