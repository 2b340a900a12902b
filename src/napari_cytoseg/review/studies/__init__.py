"""Comparing, sweeping and tuning settings on held-out images."""
