name: napari-cytoseg
display_name: Cytoseg
