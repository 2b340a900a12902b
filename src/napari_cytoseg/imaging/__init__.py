"""One algorithm a file: arrays in, arrays out."""
