"""The layers that the docks keep in the viewer, and the gestures on them."""
