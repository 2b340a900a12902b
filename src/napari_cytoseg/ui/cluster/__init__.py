"""The "Cluster colours" dock."""
