"""Read and write image files at their own depth."""

import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cellpulse.files import write_atomically
from cellpulse.images import headers
from cellpulse.images.ranges import as_picture, over_white

MAX_PIXELS = 150_000_000

os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))  # OpenCV reads it once, as it loads

import cv2  # noqa: E402

if "OPENCV_LOG_LEVEL" not in os.environ:  # or it prints a line for each of a microscope's own TIFF tags
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

_WRITTEN = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pnm", ".webp")

SUFFIXES = frozenset({*_WRITTEN, ".pbm", ".jfif", ".gif", ".jp2", ".avif"})
"""What counts as an image in a folder."""

_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels, or a side of more than a million pixels"


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """The picture that a person sees in a PNG, JPEG, TIFF, BMP, PNM, WebP, GIF, JPEG 2000 or AVIF file.

    EXIF rotation is applied, palettes and CMYK become RGB, and transparency is laid over white. Colour profiles and
    gamma are not applied.

    Returns
    -------
    ndarray, shape (H, W) or RGB (H, W, 3)
        At the file's own depth: uint8 up to 8 bits, uint16 up to 16, and a TIFF's floats or integers as they are.

    Raises
    ------
    ValueError
        If the file is damaged, has several pages or more than 150 megapixels.
    OSError
        If it cannot be opened.
    """
    content = Path(path).read_bytes()
    try:
        return decode(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def decode(content: bytes) -> np.ndarray:
    """`read_image` for the bytes of a file."""
    if not content:
        raise ValueError("the file is empty")
    try:
        # GDAL is not involved: this is the one flag under which OpenCV keeps alpha, depth and orientation together.
        _, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_LOAD_GDAL, range=(0, 2))
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise ValueError(_TOO_LARGE) from None
        pages = ()
    if not pages:
        raise ValueError("cannot be decoded: it is damaged, cut short, or not a supported kind of image")
    pixels = pages[0]
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:  # OpenCV was loaded before the limit was set
        raise ValueError(_TOO_LARGE)
    if pixels.ndim == 3:
        _swap_red_and_blue(pixels)
    pixels = headers.honour(content, pixels, several=len(pages) > 1)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels = over_white(pixels)
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _swap_red_and_blue(pixels: np.ndarray) -> None:
    pixels[..., 0], pixels[..., 2] = pixels[..., 2].copy(), pixels[..., 0].copy()


def lossless_suffix(dtype: np.dtype) -> str:
    """``.png`` for the types that PNG holds, and ``.tif`` for the others."""
    return ".png" if dtype in (bool, np.uint8, np.uint16) else ".tif"


def write_image(path: str | os.PathLike[str], image: ArrayLike) -> None:
    """Write a picture, whole or not at all, in the format that the suffix names.

    A bool mask is written as 8-bit black and white. PNG holds uint8 and uint16, TIFF also floats and integers of up
    to 32 bits, and the other formats uint8 only; a type that the format would cut down is a ValueError.
    """
    try:
        content = encode(image, Path(path).suffix)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    write_atomically(Path(path), content)


def encode(image: ArrayLike, suffix: str) -> bytes:
    """The bytes that `write_image` writes."""
    picture, suffix = as_picture(image), suffix.lower().replace(".tiff", ".tif")
    if picture.dtype == bool:
        picture = picture * np.uint8(255)
    if suffix not in _WRITTEN:
        raise ValueError(f"the name must end in one of {', '.join(_WRITTEN)}")
    if picture.dtype != np.uint8 and suffix not in (".tif", lossless_suffix(picture.dtype)):
        raise ValueError(f"{suffix} cannot hold {picture.dtype}; use {lossless_suffix(picture.dtype)}")
    if picture.dtype in (np.int64, np.uint64):
        raise ValueError(f"{picture.dtype} cannot be written; convert it to a narrower type")
    if picture.dtype == np.float16:
        picture = picture.astype(np.float32)
    if picture.ndim == 3:
        picture = picture.copy()
        _swap_red_and_blue(picture)
    # Left to itself, OpenCV stores float colour in a lossy logarithmic code.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_NONE] if suffix == ".tif" else []
    done, content = cv2.imencode(suffix, picture, options)
    if not done:
        raise ValueError(f"{suffix} cannot hold an image of shape {picture.shape}")
    return content.tobytes()


def pixel_count(path: Path) -> int:
    """The number of pixels that a file's header states, or the limit if it cannot be read without decoding."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            return image.width * image.height
    except Exception:  # decoding names the cause later
        return MAX_PIXELS
