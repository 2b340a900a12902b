"""The "Project" dock."""
