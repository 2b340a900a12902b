"""Each process here stands for one start of the program."""

import os
import subprocess
import sys

import pytest

FILES = {
    "__init__.py": "",
    "constants.py": "import numpy as np\nSTEP = 1\nTABLE = np.zeros(5000, int)\n",
    "inner.py": "from napari_cytoseg.core.threads import kernel\n@kernel\ndef inner(x):\n    return x + 10\n",
    "middle.py": """
from napari_cytoseg.core.threads import kernel
from little import inner
@kernel
def middle(x):
    return inner.inner(x)
""",
    "outer.py": """
from napari_cytoseg.core.threads import kernel
from little.constants import STEP, TABLE
from little.middle import middle
@kernel
def outer(x):
    return middle(x) + STEP + TABLE[2500]
""",
}


@pytest.fixture
def package(tmp_path):
    (tmp_path / "little").mkdir()
    for name, text in FILES.items():
        (tmp_path / "little" / name).write_text(text)
    return tmp_path / "little"


def start(package, **environment):
    """The kernel's answer, and whether it came from the disk."""
    code = "from little.outer import outer; print(outer(0), len(outer.stats.cache_hits))"
    environment = {
        name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"
    } | environment
    said = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=package.parent, env=environment)
    return tuple(map(int, said.split()))


def test_a_kernel_is_compiled_again_when_what_it_uses_changes_and_only_then(package):
    def edit(name, old, new):
        (package / name).write_text((package / name).read_text().replace(old, new))

    assert start(package) == (11, False)
    edit("constants.py", "STEP", "UNUSED = 0\nSTEP")
    assert start(package) == (11, True)
    edit("inner.py", "10", "20")
    assert start(package) == (21, False)
    edit("constants.py", "STEP = 1", "STEP = 2")
    assert start(package) == (22, False)
    edit("constants.py", "int)", "int)\nTABLE[2500] = 100")
    assert start(package) == (122, False)
    for index in package.rglob("*.nbi"):
        index.write_bytes(b"")
    assert start(package) == (122, False)


def test_kernels_run_where_nothing_can_be_written(package):
    # A file in a folder's place stops root too.
    (blocked := package / "__pycache__").touch()
    assert start(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (11, False)
