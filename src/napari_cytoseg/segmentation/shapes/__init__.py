"""What the shape of whole nuclei and cells adds to the colour of single pixels."""
