"""Filters that take hair and grain out of an image before its colours are clustered."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel

_PAPER_SIDE = 450
# OpenCV counts a window's pixels in 16 bits.
_WIDEST_MEDIAN = 255
# Windows whose counts fit in a byte, and which OpenCV has no sorting network for.
_BYTE_WINDOWS = range(7, 16)
_STRIP, _WINDOWS_A_STRIP = 128, 11
_IS_ABOVE = np.tri(256, 256, -1, np.uint8)


def disc(diameter: int) -> np.ndarray:
    """A flat structuring element: the pixels within half a diameter of the middle one."""
    offsets = np.arange(-(diameter // 2), diameter // 2 + 1)
    return (np.hypot(*np.meshgrid(offsets, offsets)) <= diameter / 2).astype(np.uint8)


def opened(image: np.ndarray, diameter: int) -> np.ndarray:
    """Without the light details that a disc does not fit in."""
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, disc(diameter))


def closed(image: np.ndarray, diameter: int) -> np.ndarray:
    """Without the dark details that a disc does not fit in."""
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, disc(diameter))


def median_window(shape: tuple[int, ...], size: int) -> int:
    """The odd width that covers as much of this image as `size` does of one of 450×450."""
    scaled = size * np.sqrt(shape[0] * shape[1]) / _PAPER_SIDE
    return min(2 * int(scaled / 2 + 0.25) + 1, _WIDEST_MEDIAN)


@kernel
def _byte_median(padded: np.ndarray, out: np.ndarray) -> None:
    """Slide counts of the pixels above each of the 256 levels. In bytes, these are a few SIMD registers."""
    window = len(padded) - len(out) + 1
    half = np.uint8(window * window // 2)
    in_column, in_window = np.zeros((padded.shape[1], 256), np.uint8), np.zeros(256, np.uint8)
    for row in range(len(padded)):
        for column in range(padded.shape[1]):
            enters, leaves = (
                padded[row, column],
                padded[row - window, column] if row >= window else np.uint8(0),
            )
            for level in range(256):
                in_column[column, level] += _IS_ABOVE[enters, level] - _IS_ABOVE[leaves, level]
        if row < window - 1:
            continue
        in_window[:] = 0
        for column in range(window - 1):
            for level in range(256):
                in_window[level] += in_column[column, level]
        for column in range(out.shape[1]):
            median, last = np.uint8(0), np.uint32(column + window - 1)
            for level in range(256):
                above = np.uint8(in_window[level] + in_column[last, level])
                median = np.uint8(median + (above > half))
                in_window[level] = above - in_column[column, level]
            out[row - window + 1, column] = median


def scaled_median(image: np.ndarray, size: int) -> np.ndarray:
    """Each channel's median over a square window that scales with the image."""
    window = median_window(image.shape, size)
    padded, out = cv2.copyMakeBorder(image, *[window // 2] * 4, cv2.BORDER_REPLICATE), np.empty_like(image)

    def filter_strip(start: int, stop: int) -> None:
        strip, margin = padded[:, start : stop + window - 1], window // 2
        if window in _BYTE_WINDOWS:
            for channel in range(3):
                _byte_median(strip[..., channel], out[:, start:stop, channel])
        else:
            out[:, start:stop] = cv2.medianBlur(strip, window)[margin:, margin:][: len(out), : stop - start]

    in_bands(filter_strip, image.shape[1], max(_STRIP, _WINDOWS_A_STRIP * window))
    return out
