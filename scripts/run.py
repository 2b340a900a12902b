"""Installs all that is needed into .venv, then runs one thing.

python scripts/run.py gui [IMAGE | PROJECT]
python scripts/run.py test [PYTEST OPTIONS]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# What Qt and OpenGL need on Debian and Ubuntu, and for the tests a screen.
XCB = ("cursor0", "icccm4", "image0", "keysyms1", "randr0", "render-util0", "shape0", "xinerama0")
DESKTOP = ["libgl1", "libegl1", "libgl1-mesa-dri", "libglx-mesa0", "libdbus-1-3", "libfontconfig1"]
DESKTOP += ["fonts-dejavu-core", "libxkbcommon-x11-0", *(f"libxcb-{name}" for name in XCB)]
SCREEN = ["xvfb", "xauth"]


def run(*words: object) -> None:
    if status := subprocess.call(
        list(map(str, words)), env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    ):
        raise SystemExit(status)


def install_system_packages(names: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n", *names]
    known = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    if missing := [name for name in names if f"installed {name}" not in known]:
        print("Installing system packages:", *missing, flush=True)
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        run(*apt, "update", "-qq")
        run(*apt, "install", "-qq", "--yes", "--no-install-recommends", *missing)


def install(extras: str) -> None:
    """Only when pyproject.toml has changed, so that later starts need no network."""
    wanted, record = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"installed-{extras}.toml"
    if record.exists() and record.read_bytes() == wanted:
        return
    print(f"Installing napari-cytoseg into {ENVIRONMENT}", flush=True)
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    run(PROGRAMS / "python", "-m", "pip", "install", "--quiet", "uv")
    editable = f"{ROOT}[{extras}]"
    run(
        PROGRAMS / "uv",
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        "--only-binary=:all:",  # An older system gets the newest release that has a wheel for it.
        "--python",
        ENVIRONMENT,
        "-e",
        editable,
    )
    record.write_bytes(wanted)


def main(job: str = "", *options: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SystemExit("napari-cytoseg needs Python 3.11 or later.")
    if job == "gui":
        install_system_packages(DESKTOP)
        install("gui,slide")
        run(PROGRAMS / "cytoseg", "gui", *options)
    elif job == "test":
        install_system_packages(DESKTOP + SCREEN)
        install("dev")
        os.chdir(ROOT)
        screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24"]
        pytest = [PROGRAMS / "python", "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *options]
        run(*(screen if shutil.which("xvfb-run") else []), *pytest)
    else:
        raise SystemExit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
