"""The least that makes OpenSlide take a file for each scanner's. All are at 0.5 µm per pixel."""

import struct

import cv2
import tifffile

from tests.wsi.slides import glass

PAGE = {"tile": (128, 128), "compression": "zlib", "metadata": None}
SCALE = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}


def leica(folder, pixels):
    """The scanned area lies at x 300, y 200 of a slide that is otherwise transparent."""
    height, width, _ = pixels.shape

    def image(ifd, size, view, offset):
        return (
            '<image><creationDate>2000</creationDate><device model="m" version="v"/>'
            f'<pixels><dimension sizeX="{size[0]}" sizeY="{size[1]}" r="0" ifd="{ifd}"/>'
            f'</pixels><view sizeX="{view[0] * 500}" sizeY="{view[1] * 500}" '
            f'offsetX="{offset[0] * 500}" offsetY="{offset[1] * 500}"/><scanSettings>'
            "<objectiveSettings><objective>20</objective></objectiveSettings>"
            "<illuminationSettings><numericalAperture>0.4</numericalAperture>"
            "<illuminationSource>brightfield</illuminationSource>"
            "</illuminationSettings></scanSettings></image>"
        )

    description = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="1000000" sizeY="1000000">'
        + image(0, (200, 200), (2000, 2000), (0, 0))
        + image(1, (width, height), (width, height), (300, 200))
        + "</collection></scn>"
    )
    with tifffile.TiffWriter(folder / "leica.scn", bigtiff=True) as tiff:
        tiff.write(glass(200, 200), description=description, **PAGE)
        tiff.write(pixels, **PAGE, **SCALE)
    return folder / "leica.scn"


def trestle(folder, pixels):
    """Stored tiles overlap by 16 pixels, so the slide is smaller than its TIFF page."""
    description = "OverlapsXY=16 16;Objective Power=20;Background Color=FFFFFF"
    path = folder / "trestle.tif"
    tifffile.imwrite(
        path, pixels, software="MedScan", description=description, resolution=(0.5, 0.5), **PAGE
    )
    return path


def ventana(folder, pixels):
    xmp = b'<iScan Magnification="20" ScanRes="0.5"/>'
    path, tags = folder / "ventana.bif", [(700, 1, len(xmp), xmp)]
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(glass(8, 8), description="Label Image", extratags=tags, metadata=None)
        tiff.write(pixels, description="level=0 mag=20 quality=90", **PAGE)
    return path


def philips(folder, pixels):
    spacing = '<Attribute Name="DICOM_PIXEL_SPACING">"0.0005" "0.0005"</Attribute>'
    description = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>'
        '<DataObject ObjectType="DPScannedImage">'
        '<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
        f'{spacing}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>'
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing}</DataObject>'
        "</Array></Attribute></DataObject></Array></Attribute></DataObject>"
    )
    path = folder / "philips.tiff"
    tifffile.imwrite(path, pixels, software="Philips DP v1.0", description=description, **PAGE)
    return path


def mirax(folder, pixels):
    """A grid of camera images, without its first row and column or the image at x 256, y 256."""
    rows, columns = (side // 128 for side in pixels.shape[:2])
    (folder / "mirax").mkdir()
    (folder / "mirax/Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID=one\nIMAGENUMBER_X={columns}\n"
        f"IMAGENUMBER_Y={rows}\nOBJECTIVE_MAGNIFICATION=20\nCameraImageDivisionsPerSide=1\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nINDEXFILE=Index.dat\n"
        "HIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\nHIER_0_VAL_0_SECTION=LEVEL\n"
        "NONHIER_0_NAME=Scan data layer\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=none\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL]\nOVERLAP_X=0\nOVERLAP_Y=0\nMICROMETER_PER_PIXEL_X=0.5\nMICROMETER_PER_PIXEL_Y=0.5\n"
        "IMAGE_FORMAT=PNG\nIMAGE_FILL_COLOR_BGR=15790320\nIMAGE_CONCAT_FACTOR=0\n"
        "DIGITIZER_WIDTH=128\nDIGITIZER_HEIGHT=128\n"
    )
    data, records = b"", []
    for row in range(1, rows):
        for column in range(1, columns):
            if (row, column) != (2, 2):
                image = pixels[row * 128 :, column * 128 :, ::-1][:128, :128]
                png = cv2.imencode(".png", image)[1].tobytes()
                records.append(struct.pack("<4i", row * columns + column, len(data), len(png), 0))
                data += png
    pointers = struct.pack("<7i", 16, 0, 20, 0, 28, len(records), 0)
    (folder / "mirax/Index.dat").write_bytes(b"01.02one" + pointers + b"".join(records))
    (folder / "mirax/Data0000.dat").write_bytes(data)
    (folder / "mirax.mrxs").write_bytes(cv2.imencode(".jpg", glass(8, 8))[1].tobytes())
    return folder / "mirax.mrxs"
