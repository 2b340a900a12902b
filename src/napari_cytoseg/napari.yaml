name: napari-cytoseg
display_name: Cytoseg
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-cytoseg.segment
      title: Segment cells
      python_name: napari_cytoseg.ui.segment.dock:SegmentDock
    - id: napari-cytoseg.papanicolaou
      title: Open the Papanicolaou sample
      python_name: napari_cytoseg.ui.samples:papanicolaou
    - id: napari-cytoseg.immunohistochemistry
      title: Open the immunohistochemistry sample
      python_name: napari_cytoseg.ui.samples:immunohistochemistry
  widgets:
    - command: napari-cytoseg.segment
      display_name: Segment cells
      tabify: true
  sample_data:
    - command: napari-cytoseg.papanicolaou
      key: papanicolaou
      display_name: Papanicolaou field (synthetic)
    - command: napari-cytoseg.immunohistochemistry
      key: immunohistochemistry
      display_name: Immunohistochemistry
