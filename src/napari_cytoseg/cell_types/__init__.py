"""From cells to answers: their features, the types that clicks teach, and counts."""
