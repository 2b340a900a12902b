"""Finding what a camera, a scanner or a person has added to a picture of a specimen."""
