"""JPEG pyramids in other scanners' formats, as far as OpenSlide can tell, at 0.5 µm per pixel.

A level is a small picture whose encoded tiles are repeated, so benchmarks get gigapixels quickly.
"""

import math
import re
import struct
from itertools import accumulate, product
from typing import NamedTuple

import imagecodecs
import numpy as np
import pydicom
import tifffile
from pydicom.encaps import encapsulate

SIDE, QUALITY = 256, 80


class Repeated(NamedTuple):
    """A level of this size, filled with copies of the pixels. Tiles at `gaps` are left out."""

    pixels: np.ndarray
    width: int
    height: int
    gaps: frozenset = frozenset()

    def tiles(self, width=SIDE, height=SIDE, encode=None):
        """The column, row and JPEG of each tile that is there."""
        encode = encode or (lambda tile: _jpeg(tile, "420"))
        rows, columns, _ = self.pixels.shape
        encoded = {}
        for top, left in product(range(0, self.height, height), range(0, self.width, width)):
            if (corner := (top % rows, left % columns)) not in encoded:
                band = self.pixels.take(range(top, top + height), 0, mode="wrap")
                encoded[corner] = encode(band.take(range(left, left + width), 1, mode="wrap"))
            if (left // width, top // height) not in self.gaps:
                yield left // width, top // height, encoded[corner]


def _jpeg(pixels, subsampling):
    return bytes(imagecodecs.jpeg8_encode(pixels, level=QUALITY, subsampling=subsampling))


def _page(tiff, level, padded=False, **tags):
    found = {(column, row): data for column, row, data in level.tiles()}
    rows, columns = math.ceil(level.height / SIDE), math.ceil(level.width / SIDE)
    tiff.write(
        (found.get((column, row), b"") for row in range(rows) for column in range(columns)),
        shape=(rows * SIDE, columns * SIDE, 3) if padded else (level.height, level.width, 3),
        **{"dtype": "uint8", "tile": (SIDE, SIDE), "compression": "jpeg", "metadata": None},
        **{"resolution": (20_000, 20_000), "resolutionunit": "centimeter"},
        **tags,
    )


def sparse(folder, levels):
    with tifffile.TiffWriter(folder / "sparse.tiff", bigtiff=True) as tiff:
        for number, level in enumerate(levels):
            _page(tiff, level, subfiletype=int(number > 0))
    return folder / "sparse.tiff"


def philips(folder, levels):
    def spacing(level):
        millimetres = 0.0005 * round(levels[0].width / level.width)
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{millimetres}" "{millimetres}"</Attribute>'

    description = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage">'
        f'<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing(levels[0])}'
        '<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>'
        + "".join(
            f'<DataObject ObjectType="PixelDataRepresentation">{spacing(level)}</DataObject>'
            for level in levels
        )
        + "</Array></Attribute></DataObject></Array></Attribute></DataObject>"
    )
    with tifffile.TiffWriter(folder / "philips.tiff", bigtiff=True) as tiff:
        _page(tiff, levels[0], True, software="Philips DP v1.0", description=description)
        for level in levels[1:]:
            _page(tiff, level, True, subfiletype=1)
    return folder / "philips.tiff"


def leica(folder, levels, corners=((301, 203),)):
    """The pyramid at each of these corners, on a slide that is otherwise transparent."""

    def image(first_page, pyramid, size, corner):
        dimensions = "".join(
            f'<dimension sizeX="{width}" sizeY="{height}" r="{n}" ifd="{first_page + n}"/>'
            for n, (_, width, height, _) in enumerate(pyramid)
        )
        return (
            f'<image><creationDate>2000</creationDate><device model="m" version="v"/>'
            f'<pixels>{dimensions}</pixels><view sizeX="{size[0] * 500}" sizeY="{size[1] * 500}" '
            f'offsetX="{corner[0] * 500}" offsetY="{corner[1] * 500}"/><scanSettings>'
            "<objectiveSettings><objective>20</objective></objectiveSettings>"
            "<illuminationSettings><numericalAperture>0.4</numericalAperture>"
            "<illuminationSource>brightfield</illuminationSource>"
            "</illuminationSettings></scanSettings></image>"
        )

    size, macro = levels[0][1:3], Repeated(levels[-1].pixels, 200, 200)
    whole = [max(corner[axis] for corner in corners) + size[axis] + 500 for axis in (0, 1)]
    description = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{whole[0] * 500}" sizeY="{whole[1] * 500}">'
        + image(0, [macro], whole, (0, 0))
        + "".join(image(1 + n * len(levels), levels, size, at) for n, at in enumerate(corners))
        + "</collection></scn>"
    )
    with tifffile.TiffWriter(folder / "leica.scn", bigtiff=True) as tiff:
        _page(tiff, macro, description=description)
        for level in levels * len(corners):
            _page(tiff, level._replace(gaps=frozenset()))
    return folder / "leica.scn"


def dicom(folder, levels):
    """A level with gaps gives the place of each frame."""
    for number, level in enumerate(levels):
        tiles = list(level.tiles())[:: -1 if level.gaps else 1]
        header = pydicom.Dataset()
        header.file_meta = pydicom.dataset.FileMetaDataset()
        header.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
        header.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        header.SeriesInstanceUID, header.SOPInstanceUID = "1.2.3", f"1.2.3.{number + 1}"
        header.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
        header.DimensionOrganizationType = "TILED_SPARSE" if level.gaps else "TILED_FULL"
        header.PhotometricInterpretation, header.SamplesPerPixel = "YBR_FULL_422", 3
        header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows = level.width, level.height
        header.Columns, header.Rows, header.NumberOfFrames = SIDE, SIDE, len(tiles)
        header.BitsAllocated, header.BitsStored, header.HighBit = 8, 8, 7
        header.PlanarConfiguration = header.PixelRepresentation = 0
        spacing = _holding(PixelSpacing=[round(0.0005 * levels[0].width / level.width, 8)] * 2)
        header.SharedFunctionalGroupsSequence = [_holding(PixelMeasuresSequence=[spacing])]
        if level.gaps:
            header.PerFrameFunctionalGroupsSequence = [_placed(*tile[:2]) for tile in tiles]
        header.PixelData = encapsulate([data for _, _, data in tiles])
        (folder / "dicom").mkdir(exist_ok=True)
        header.save_as(folder / f"dicom/{number}.dcm", enforce_file_format=True)
    return folder / "dicom/0.dcm"


def _holding(**values):
    dataset = pydicom.Dataset()
    dataset.update(values)
    return dataset


def _placed(column, row):
    position = _holding(
        ColumnPositionInTotalImagePixelMatrix=column * SIDE + 1,
        RowPositionInTotalImagePixelMatrix=row * SIDE + 1,
    )
    return _holding(PlanePositionSlideSequence=[position])


def hamamatsu(folder, levels, strips_across=2, subsampling="444"):
    """Each level is one JPEG, with a restart marker after each strip."""
    content = bytearray(b"II*\0" + bytes(8))
    link = 4
    for level in levels:
        jpeg, starts = _restarted(level, level.width // strips_across, subsampling)
        scale = round(20_000 * level.width / levels[0].width)
        places = []
        for values in (
            jpeg,
            struct.pack(f"<{len(starts)}I", *starts),
            struct.pack("<2I", scale, 1),
        ):
            places.append(len(content))
            content += values
        places.append(len(content))
        content += struct.pack("<3H", 8, 8, 8) + b"Hamamatsu\0"
        tags = [
            *((256, 4, 1, level.width), (257, 4, 1, level.height), (258, 3, 3, places[3])),
            *((259, 3, 1, 7), (262, 3, 1, 6), (271, 2, 10, places[3] + 6), (273, 4, 1, places[0])),
            *((277, 3, 1, 3), (278, 4, 1, level.height), (279, 4, 1, len(jpeg))),
            *((282, 5, 1, places[2]), (283, 5, 1, places[2]), (296, 3, 1, 3), (65420, 4, 1, 1)),
            (65421, 11, 1, int(np.float32(scale / 1000).view(np.uint32))),
            *((65424, 9, 1, 0), (65426, 4, len(starts), places[1])),
        ]
        struct.pack_into("<Q", content, link, len(content))
        content += struct.pack("<H", len(tags)) + b"".join(struct.pack("<2H2I", *t) for t in tags)
        link = len(content)
        content += bytes(8 + 4 * len(tags))
    (folder / "hamamatsu.ndpi").write_bytes(content)
    return folder / "hamamatsu.ndpi"


def _restarted(level, width, subsampling):
    """The JPEG, and where each strip starts in it."""
    strips = [data for *_, data in level.tiles(width, 8, lambda x: _jpeg(x, subsampling))]
    scan = re.search(rb"\xff\xda\0\x0c", strips[0])
    size = struct.pack(">2H", 8, width), struct.pack(">2H", level.height, level.width)
    frame = (b"\xff\xc0\0\x11\x08" + each for each in size)
    restart = b"\xff\xdd\0\x04" + struct.pack(">H", width // (8 if subsampling == "444" else 16))
    begins = scan.start() + 14
    header = strips[0][: scan.start()].replace(*frame) + restart + strips[0][scan.start() : begins]
    pieces = [data[begins:-1] + bytes([0xD0 + n % 8]) for n, data in enumerate(strips)]
    starts = list(accumulate(map(len, pieces[:-1]), initial=len(header)))
    return b"".join([header, *pieces])[:-1] + b"\xd9", starts
