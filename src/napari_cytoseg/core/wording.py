"""Phrases that messages share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_of(shape: tuple[int, ...]) -> str:
    """Width by height, as people give an image's size."""
    return "×".join(map(str, shape[::-1]))
