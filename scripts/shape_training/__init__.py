"""The parts of `train_shapes.py`."""
