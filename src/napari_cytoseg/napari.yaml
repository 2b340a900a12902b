name: napari-cytoseg
display_name: Cytoseg
categories: [Annotation, Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-cytoseg.segment
      title: Segment cells
      python_name: napari_cytoseg.ui.segment.dock:SegmentDock
    - id: napari-cytoseg.cell_types
      title: Cell types
      python_name: napari_cytoseg.ui.cell_types.dock:CellTypesDock
    - id: napari-cytoseg.cluster
      title: Cluster colours
      python_name: napari_cytoseg.ui.cluster.dock:ClusterDock
    - id: napari-cytoseg.papanicolaou
      title: Open the Papanicolaou sample
      python_name: napari_cytoseg.ui.samples:papanicolaou
    - id: napari-cytoseg.immunohistochemistry
      title: Open the immunohistochemistry sample
      python_name: napari_cytoseg.ui.samples:immunohistochemistry
    - id: napari-cytoseg.project
      title: Project
      python_name: napari_cytoseg.ui.project.dock:ProjectDock
    - id: napari-cytoseg.review
      title: Review
      python_name: napari_cytoseg.ui.review.dock:ReviewDock
    - id: napari-cytoseg.read
      title: Open a Cytoseg project or model
      python_name: napari_cytoseg.ui.files:get_reader
    - id: napari-cytoseg.read_slide
      title: Open a whole slide
      python_name: napari_cytoseg.ui.slide.reader:get_reader
    - id: napari-cytoseg.write
      title: Save cells or classes
      python_name: napari_cytoseg.ui.files:write_layer
  readers:
    - command: napari-cytoseg.read
      filename_patterns: ["*.cytoseg", "project.json"]
    # napari asks which reader to use wherever two claim a file, so slides in TIFF or DICOM
    # come to us only while a dock is open, through `read_if_ours`.
    - command: napari-cytoseg.read_slide
      filename_patterns: ["*.svs", "*.ndpi", "*.mrxs", "*.scn", "*.bif", "*.vms", "*.vmu", "*.svslide", "*.czi"]
  # Writers of fewer layer types come first, so "image?" keeps napari's own writer the default for labels.
  writers:
    - command: napari-cytoseg.write
      display_name: QuPath GeoJSON
      layer_types: ["labels", "image?"]
      filename_extensions: [".geojson"]
    - command: napari-cytoseg.write
      display_name: ImageJ ROI set
      layer_types: ["labels", "image?"]
      filename_extensions: [".zip"]
    - command: napari-cytoseg.write
      display_name: Classes in colour
      layer_types: ["labels", "image?"]
      filename_extensions: [".png"]
  widgets:
    - command: napari-cytoseg.segment
      display_name: Segment cells
      tabify: true
    - command: napari-cytoseg.cell_types
      display_name: Cell types
      tabify: true
    - command: napari-cytoseg.cluster
      display_name: Cluster colours
      tabify: true
    - command: napari-cytoseg.review
      display_name: Review
      tabify: true
    - command: napari-cytoseg.project
      display_name: Project
      tabify: true
  sample_data:
    - command: napari-cytoseg.papanicolaou
      key: papanicolaou
      display_name: Papanicolaou field (synthetic)
    - command: napari-cytoseg.immunohistochemistry
      key: immunohistochemistry
      display_name: Immunohistochemistry
