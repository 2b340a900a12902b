"""The shipped networks, which `scripts/train_shapes.py` trains on drawn cells alone.

ONNX Runtime runs them: on one core it took 0.20 ms a cell where OpenCV took 0.42.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_cytoseg.core.threads import THREADS

Name = Literal["nuclei", "wide", "close"]
WEIGHTS = Path(__file__).with_name("weights")


@cache
def _session(name: Name, process: int) -> Any:
    """One for each process, because threads do not survive a fork."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Cells are shared out among our own threads, but a picture is one piece of work.
    options.intra_op_num_threads = THREADS if name == "nuclei" else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A plan of memory would be kept for every size of picture.
    options.enable_mem_pattern = name != "nuclei"
    weights = (WEIGHTS / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


forget_sessions = _session.cache_clear


def run_network(name: Name, planes: np.ndarray) -> list[np.ndarray]:
    return _session(name, os.getpid()).run(None, {"planes": planes})
