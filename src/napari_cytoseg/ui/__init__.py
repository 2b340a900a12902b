"""The docks, and the state that they share. Only this package imports napari or Qt."""
