"""What everything else stands on: settings, threads, the cache, windows, progress, errors, class values."""
