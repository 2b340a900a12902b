import threading
import time
import weakref

import pytest
from driving import wait_until

from napari_cytoseg import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workers import Workers
from napari_cytoseg.ui.widgets.status_line import StatusLine


def endless(started):
    while True:
        started.set()
        report("thinking", 0.5)
        started.wait(0.001)


def test_the_newest_request_wins_and_runs_off_the_gui_thread(qapp):
    runner, started, delivered = Runner(Status(Workers())), threading.Event(), []
    runner.submit(lambda: endless(started), delivered.append)
    started.wait()
    runner.submit(lambda: "overtaken", delivered.append)
    runner.submit(threading.current_thread, delivered.append)
    wait_until(lambda: not runner.busy)
    assert len(delivered) == 1
    assert isinstance(delivered[0], threading.Thread) and delivered[0] is not threading.main_thread()


def test_long_work_shows_progress_while_the_window_lives_and_can_be_cancelled(qapp):
    status = Status(Workers())
    runner, line = Runner(status), StatusLine(status)
    runner.submit(lambda: endless(threading.Event()), status.say)
    wait_until(lambda: line.bar.isVisibleTo(line))
    assert (line.bar.text(), line.bar.value()) == ("Thinking…", 50)
    line.cancel.click()
    wait_until(lambda: not runner.busy)
    assert (status.text, line.bar.isVisibleTo(line)) == ("Cancelled.", False)


def test_no_failure_is_swallowed_or_leaves_the_runner_stuck(qtbot):
    def fail(error):
        raise error

    status = Status(Workers())
    runner = Runner(status)
    runner.submit(lambda: fail(CytosegError("A sentence.")), status.say)
    wait_until(lambda: not runner.busy)
    assert (status.text, status.is_error) == ("A sentence.", True)
    with qtbot.captureExceptions() as raised:
        runner.submit(lambda: fail(RuntimeError("ours")), status.say)
        wait_until(lambda: not runner.busy)
    assert [kind for kind, *_ in raised] == [RuntimeError]
    assert "ours" in status.text and status.progress is None


def test_a_delivery_in_steps_lets_the_window_answer_and_yields_to_the_next_request(qapp):
    runner, steps = Runner(Status(Workers())), []

    def deliver(name):
        for _ in range(100):
            steps.append(name)
            time.sleep(0.01)
            yield

    runner.submit(lambda: "old", deliver)
    wait_until(lambda: steps)
    assert runner.busy
    runner.submit(lambda: "new", steps.append)
    wait_until(lambda: not runner.busy)
    assert steps[-1] == "new" and len(steps) < 100


def test_a_session_keeps_no_runner_whose_work_is_done(session):
    (runner := Runner(session.status)).submit(lambda: None)
    left = weakref.ref(runner)
    del runner
    assert session.busy and left() is not None
    wait_until(lambda: left() is None, 30)


@pytest.mark.parametrize("error", [RuntimeError, SystemExit])
@pytest.mark.parametrize("where", ["work", "done"])
def test_after_a_fault_the_runner_rests_and_takes_new_work(qtbot, where, error):
    def fail(*_):
        raise error if where == "work" else RuntimeError

    runner, heard = Runner(Status(Workers())), []
    runner.when_idle = lambda: heard.append("idle")

    def try_again(_):
        runner.submit(lambda: "again", heard.append)
        if where == "done":
            fail()

    with qtbot.captureExceptions() as raised:
        runner.submit(fail if where == "work" else list, try_again, failed=try_again)
        wait_until(lambda: not runner.busy, 30)
        runner.submit(fail if where == "work" else list, fail)
        wait_until(lambda: not runner.busy, 30)
    assert heard == ["again", "idle", "idle"] and len(raised) == 2
