"""Names that tell a project's images apart in tables and files."""

from collections import Counter
from collections.abc import Sequence

from napari_cytoseg.project.entry import Entry


def distinct_names(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Namesakes get as many of their folders as it takes, as in `patient-a/1.png`, or else a number."""
    namesakes: dict[str, list[Entry]] = {}
    for entry in entries:
        namesakes.setdefault(entry.record.name, []).append(entry)
    wanted = {entry: name for group in namesakes.values() for entry, name in _with_folders(group).items()}
    names, taken, numbers = {}, set(), Counter[str]()
    for entry in entries:
        name = wanted[entry]
        while name in taken:
            numbers[wanted[entry]] += 1
            name = f"{wanted[entry]} ({numbers[wanted[entry]] + 1})"
        names[entry] = name
        taken.add(name)
    return names


def _with_folders(namesakes: list[Entry]) -> dict[Entry, str]:
    folders = {e: e.record.path.parent.parts[1:] if e.record.path else () for e in namesakes}
    different, depth = set(folders.values()), 0
    while len({parts[::-1][:depth] for parts in different}) < len(different):
        depth += 1
    return {
        e: "/".join((*parts[max(len(parts) - depth, 0) :], e.record.name)) for e, parts in folders.items()
    }
