"""How slides are cut for an encoder, and the options of `embed`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from tiletrial_core.files import PathLike
from tiletrial_core.options import Option, Options
from wsi.scale import LEAST_MPP, MOST_MPP

_tiles, _slides, _encoder = (partial(Option, each) for each in ("Tiles", "Slides", "Encoder"))
_MPP = "Micrometres per pixel of the tiles. Default: the encoder's own, or else 0.5."
_GRID = "Take the tiles from Trident's, CLAM's or STAMP's coordinates: a file, or a folder of them."
_MODEL = (
    "A short name such as uni or virchow2, a name on huggingface.co, a folder of weights, an "
    "ONNX file or a trained model. Default: the encoder that `train` uses for slides."
)


@dataclass(frozen=True)
class CuttingOptions(Options):
    """None leaves a choice to the encoder, or to the defaults of `tile`."""

    mpp: Annotated[float | None, _tiles("M", _MPP, (LEAST_MPP, 1000))] = None
    size: Annotated[
        int | None, _tiles("PIXELS", "The side of a tile. Default: the encoder's own.", (8, 8192))
    ] = None
    max_ink: Annotated[
        float | None, _tiles("0..1", "Greatest share of marker ink. Default: 0.1.", (0, 1))
    ] = None
    grid: Annotated[PathLike | None, _tiles("PATH", _GRID)] = None
    slide_mpp: Annotated[
        float | None,
        _slides(
            "M", "The scale of a single slide, or of those that state none.", (LEAST_MPP, MOST_MPP)
        ),
    ] = None
    # A path or a DataFrame, whose type `--help` must not wait for.
    sheet: Annotated[Any, _slides("FILE", "CSV or xlsx: slide, and its mpp.")] = None
    float32: Annotated[bool, _encoder(None, "Compute in float32, not the fastest precision.")] = (
        False
    )


@dataclass(frozen=True)
class EmbedOptions(CuttingOptions):
    model: Annotated[str | None, _encoder("M", _MODEL)] = None
