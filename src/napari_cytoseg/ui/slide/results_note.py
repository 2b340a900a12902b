"""The progress of a slide's results, and what they lack, in each dock that shows them."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_cytoseg.ui.slide.state import SlideState
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.widgets.basics import Column, button, text_label
from napari_cytoseg.ui.widgets.dialogs import confirm
from napari_cytoseg.ui.widgets.status_line import StatusLine


def agrees_to_lose(parent: QWidget, in_the_way: str) -> bool:
    return confirm(parent, f"{in_the_way}\nReplace it anyway?")


class ResultsNote(Column):
    def __init__(self, state: SlideState) -> None:
        super().__init__()
        self._state = state
        self.text = text_label()
        self.retry = button(
            "Update results", "Write your latest changes into the slide's files.", self._retry
        )
        self._line = StatusLine(state.status)
        self.add(self._line, self.text, self.retry)
        follow(self._show, state.changed, state.status.changed)

    def _show(self) -> None:
        state = self._state
        self.text.setText(note := state.note)
        self._line.setVisible(bool(state.status.text or state.status.progress))
        self.retry.setVisible(state.is_stuck)
        self.text.setVisible(bool(note))
        self.setVisible(state.entry is not None or state.is_segmenting)

    def _retry(self) -> None:
        if (follower := self._state.follower) is not None:
            follower.update(partial(agrees_to_lose, self))
