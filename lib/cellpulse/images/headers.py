"""Apply what a file's header says about its samples and OpenCV ignores, so that no file is misread in silence."""

import io
import logging
import re
from itertools import islice

import numpy as np

from cellpulse.images.ranges import over_white

_SEVERAL_PAGES = "it is a multi-page file: save each page or frame as a file of its own"

_PNM_MAXIMUM = re.compile(rb"P([2356])(?:(?:\s|#[^\r\n]*+)++(\d++)){3}")

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its remarks on odd tags are not for the terminal


def honour(content: bytes, pixels: np.ndarray, *, several: bool) -> np.ndarray:
    """`pixels`, the RGB(A) or grey samples of the first of perhaps `several` pages, as the header means them."""
    if content.startswith((b"II", b"MM")):
        return _tiff(content, pixels)
    if several:
        raise ValueError(_SEVERAL_PAGES)
    if content.startswith(b"\x89PNG"):
        return _png(content, pixels)
    if header := _PNM_MAXIMUM.match(content):
        scaled = header[1] in b"23" and pixels.dtype == np.uint8  # OpenCV scales 8-bit text, and nothing else
        stated, white = int(header[2]), np.iinfo(pixels.dtype).max
        if stated != white and not scaled:
            return np.minimum(np.rint(np.arange(white + 1) * (white / stated)), white).astype(pixels.dtype)[pixels]
    return pixels


def _png(content: bytes, pixels: np.ndarray) -> np.ndarray:
    """Grey with alpha stays grey, and a grey level that is marked transparent becomes white."""
    bits, colour_type = content[24:26]
    if colour_type == 4:
        return pixels[..., 2:]
    key = content.find(b"\0\0\0\2tRNS", 0, content.find(b"IDAT"))
    if colour_type == 0 and key > 0:
        white = np.iinfo(pixels.dtype).max
        pixels[pixels == int.from_bytes(content[key + 8 : key + 10]) * (white // (2**bits - 1))] = white
    return pixels


def _tiff(content: bytes, pixels: np.ndarray) -> np.ndarray:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffFile

    with TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        further = (other for other in islice(file.pages, 1, None) if not other.aspage().is_reduced)  # not previews
        if page.is_reduced or next(further, None) is not None or (file.imagej_metadata or {}).get("images", 1) > 1:
            raise ValueError(_SEVERAL_PAGES)
        deep, extra = page.bitspersample > 8, page.extrasamples
        grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        if page.samplesperpixel > 1 and deep and (grey or page.planarconfig == PLANARCONFIG.SEPARATE):
            raise ValueError(
                f"{page.bitspersample}-bit TIFF with separate planes or extra channels is not supported: "
                "save it as plain grey or interleaved RGB"
            )
        if page.is_tiled and not deep and page.tags.valueof("Orientation", 1) != 1:  # OpenCV turns each tile alone
            raise ValueError("tiled TIFF with a rotation tag is not supported: save it upright")
        if grey and page.samplesperpixel > 1:  # OpenCV keeps the first sample only
            legible = page.compression in TIFF.DECOMPRESSORS
            if not legible or (np.moveaxis(page.asarray(), page.axes.index("S"), 0)[1:] != 255).any():
                raise ValueError("grey TIFF with transparency or extra channels is not supported: save it as PNG")
    if deep and page.photometric == PHOTOMETRIC.MINISWHITE:
        return -pixels if pixels.dtype.kind == "f" else ~pixels
    if extra and pixels.shape[2:] == (4,):
        if extra[0] == EXTRASAMPLE.UNSPECIFIED:
            return pixels[..., :3]
        return over_white(pixels, premultiplied=not deep or extra[0] == EXTRASAMPLE.ASSOCALPHA)
    return pixels
