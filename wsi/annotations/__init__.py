"""Read the regions that people draw on slides, whichever viewer they drew them in."""

from pathlib import Path

from tiletrial_core.errors import InputError
from tiletrial_core.files import MEGABYTE, PathLike, read_bytes
from tiletrial_core.garbage import collection_paused
from wsi.annotations.geojson import read_geojson
from wsi.annotations.markup import read_markup
from wsi.annotations.regions import Frame, Region

_LARGEST_FILE = 500 * MEGABYTE


def read_regions(path: PathLike, frame: Frame | None = None) -> list[Region]:
    """The areas in a QuPath, ImageScope, HALO, ASAP or NDPA file, in level-0 pixels.

    The format is told by content. Points, lines and rulers have no area and are passed over.
    """
    file = Path(path)
    content = read_bytes(file, _LARGEST_FILE)
    if not content:
        raise InputError(f"{file} is empty. Export the annotations again.")
    is_markup = content[:1024].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    try:
        with collection_paused():
            regions = (read_markup if is_markup else read_geojson)(content, frame or Frame())
    except (ValueError, SyntaxError, RecursionError, LookupError) as error:
        raise InputError(
            f"{file} cannot be read as annotations: {error}. Export them again from QuPath "
            "(GeoJSON), ImageScope, HALO, ASAP or NDP.view."
        ) from error
    return [region for region in regions if not region.shape.is_empty]
