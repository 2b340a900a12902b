"""Which class each value of a mask stands for."""

import re
from dataclasses import dataclass
from typing import Self

from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError

Level = int | str
"""A value in a mask: a number, or a colour such as "#ff0000"."""

MEANING_NAMES = {UNPAINTED: "unknown", **CLASS_NAMES}
_CLASS_BY_NAME = {name: value for value, name in MEANING_NAMES.items()} | {"ignore": UNPAINTED}


@dataclass(frozen=True)
class MaskMeaning:
    classes: dict[Level, int]
    other: int | None = None
    """The class of every value that is not listed. If None, such a value is an error."""
    doubt: str = ""
    """Why this guess must be confirmed before it is used. Empty if the file leaves no doubt."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "0=background,128=cytoplasm,#ff0000=nucleus,other=unknown", "classes" or "nuclei"."""
        text = text.strip().lower()
        if named := {"classes": CLASS_VALUES, "nuclei": NUMBERED_NUCLEI}.get(text):
            return cls(named.classes, named.other)
        classes: dict[Level, int] = {}
        for part in re.split(r"[,;]", text.strip(",;")):
            found = re.fullmatch(r"\s*(\d{1,19}|#[0-9a-f]{6}|other)\s*[=:]\s*(\w+)\s*", part)
            if not found or found[2] not in _CLASS_BY_NAME:
                raise CytosegError(
                    f"Cannot understand {part.strip()!r} in the mask meaning: write classes, nuclei, or "
                    "pairs such as 0=background,128=cytoplasm,#ff0000=nucleus,other=unknown."
                )
            level = int(found[1]) if found[1].isdigit() else found[1]
            if level in classes:
                raise CytosegError(f"The mask meaning names {level} twice.")
            classes[level] = _CLASS_BY_NAME[found[2]]
        other = classes.pop("other", None)
        return cls(classes, other)

    def __str__(self) -> str:
        pairs = [*self.classes.items(), *([] if self.other is None else [("other", self.other)])]
        return ",".join(f"{level}={MEANING_NAMES[value]}" for level, value in pairs)

    def class_of(self, level: Level, color: str | None = None) -> int | None:
        """The class of a value, which may also be listed under the colour that it shows."""
        if color is None and isinstance(level, int) and level < 256:
            color = "#" + f"{level:02x}" * 3
        return self.classes.get(level, self.classes.get(color or level, self.other))


CLASS_VALUES = MaskMeaning({value: value for value in (UNPAINTED, BACKGROUND, CYTOPLASM, NUCLEUS)})
NUMBERED_NUCLEI = MaskMeaning({0: BACKGROUND, "#000000": BACKGROUND}, other=NUCLEUS)
