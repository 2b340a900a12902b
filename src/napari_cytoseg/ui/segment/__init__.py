"""The "Segment cells" dock."""
