"""Watches a real window's event loop, for the docks' benchmark."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from driving import canvas_of
from qtpy.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer

from napari_cytoseg.ui.session import Session

HEADER = "Milliseconds until all is done, and the longest stall: ours, with napari's layers, with drawing too"


class Watch(QObject):
    """Notes each gap between two turns of the event loop, and when new outlines have been drawn."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.window = session, canvas_of(session.viewer).window()
        self.window.installEventFilter(self)
        events = session.viewer.layers.events
        for before, after in ((events.inserting, events.inserted), (events.removing, events.removed)):
            before.connect(self.layer_began, position="first")
            after.connect(self.layer_ended, position="last")
        session.outlines.drawn.connect(self.outlines_changed)
        self.timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer, interval=2, timeout=self.beat)
        self.timer.start()
        self.restart()

    def restart(self) -> None:
        self.start = self.last = time.perf_counter()
        self.drawing = self.layering = 0.0
        self.stalls = np.zeros(3)
        """The longest so far: ours, with napari's adding and removing of layers, and with drawing too."""
        self.has_changed, self.on_screen, self.on_disk = False, None, 0.0

    def beat(self) -> None:
        gap, self.last = time.perf_counter() - self.last, time.perf_counter()
        self.stalls = np.maximum(self.stalls, (gap - self.drawing - self.layering, gap - self.drawing, gap))
        self.drawing = self.layering = 0.0
        if self.session.project.saver.waiting:
            self.on_disk = self.last - self.start

    def layer_began(self, _: object) -> None:
        self.layering -= time.perf_counter()

    def layer_ended(self, _: object) -> None:
        self.layering += time.perf_counter()

    def outlines_changed(self) -> None:
        self.has_changed = True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        start = time.perf_counter()
        watched.event(event)
        self.drawing += time.perf_counter() - start
        if self.has_changed and self.on_screen is None:
            self.on_screen = time.perf_counter() - self.start
        return True

    def wait(self, milliseconds: int) -> None:
        """Unlike `QTest.qWait`, this never sleeps with events waiting, nor with the GIL."""
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def settle(self) -> float:
        """Run the event loop until all is done, and give the seconds since the restart."""
        while True:
            self.wait(5)
            if not self.session.busy:
                done = time.perf_counter() - self.start
                self.wait(30)  # Drawing the window can ask for more, such as thumbnails.
                if not self.session.busy:
                    return done

    def tell(self, what: str, seconds: float, more: str = "") -> None:
        stalls = "".join(f"{stall * 1e3:6.0f}" for stall in self.stalls)
        print(f"  {what:36} {seconds * 1e3:6.0f}  {stalls}   {more}".rstrip(), flush=True)

    @contextmanager
    def timing(self, what: str) -> Iterator[None]:
        self.restart()
        yield
        self.tell(what, self.settle())
