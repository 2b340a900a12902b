import time

import pytest

from napari_cytoseg.core.progress import CancelledError, report, watching
from napari_cytoseg.core.threads import in_bands, in_parallel


def test_bands_cover_the_length_in_order_even_when_nested():
    bands = in_parallel(lambda length: in_bands(lambda *band: band, length, 4), [10, 3])
    assert bands == [[(0, 4), (4, 8), (8, 10)], [(0, 3)]]


def test_cancelling_drops_the_work_that_has_not_begun():
    begun = []

    def cancel_once_begun(step, fraction):
        if begun:
            raise CancelledError

    with watching(cancel_once_begun), pytest.raises(CancelledError):
        report("Working")
        in_parallel(lambda item: (begun.append(item), time.sleep(0.005)), range(5000))
    in_parallel(abs, [1, 2])
    assert len(begun) < 5000


@pytest.mark.parametrize("bad", [0, 1, 19])
def test_an_error_on_any_thread_reaches_the_caller(bad):
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: (time.sleep(0.001), 1 / (item - bad)), range(20))
