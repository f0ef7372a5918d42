"""Take over a slide's levels from OpenSlide, where our own decoding provably gives the same pixels.

A module for each vendor says which stored tiles make up each of the levels that OpenSlide shows.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from tifffile import TiffFileError

from wsi.formats.direct import hamamatsu, leica, plain
from wsi.formats.direct.candidates import Candidate, NotDirectError
from wsi.formats.stored import DECODING_ERRORS
from wsi.slide import Level, Slide, UnreadableError

# Other vendors overlap their tiles, or place them between pixels.
_CANDIDATES = {
    "aperio": plain.of_pages,
    "generic-tiff": plain.of_pages,
    "philips": plain.of_padded_pages,
    "dicom": plain.of_frames,
    "leica": leica.of_regions,
    "hamamatsu": hamamatsu.of_strips,
}
# In grey levels. OpenSlide resamples a level whose downsample is not whole.
_MOST_MEAN_DIFFERENCE = 2


def with_direct_levels(slide: Slide) -> Slide:
    """The slide with the levels that we decode, and with the reason if OpenSlide keeps the finest.

    For each encoding that the levels use, the stored tile that holds the most detail must decode
    to what OpenSlide shows in its place.
    """
    # In a stack, which has a note of its plane, a level's size does not tell its page.
    if slide.format not in _CANDIDATES or slide.notes:
        return slide
    try:
        return replace(slide, levels=_taken_over(slide, _CANDIDATES[slide.format](slide)))
    except NotDirectError as error:
        reason = str(error)
    except UnreadableError:
        reason = "its largest tile cannot be decoded"
    except (TiffFileError, *DECODING_ERRORS):
        reason = "its structure is unusual or faulty"
    return replace(slide, why_not_direct=reason)


def _taken_over(slide: Slide, candidates: list[Candidate | None]) -> list[Level]:
    if candidates[0] is None:
        raise NotDirectError("its finest level is not plain RGB")
    if not _agrees(candidates[0], slide.levels[0], 0):
        raise NotDirectError("its tiles decode to other colours")
    proven: dict[Hashable, bool] = {candidates[0].encoding: True}
    levels = []
    for candidate, level in zip(candidates, slide.levels, strict=True):
        if candidate and candidate.encoding not in proven:
            proven[candidate.encoding] = _agrees(candidate, level, _MOST_MEAN_DIFFERENCE)
        levels.append(candidate.level if candidate and proven[candidate.encoding] else level)
    return levels


def _agrees(candidate: Candidate, shown: Level, most_difference: float) -> bool:
    if candidate.probe is None:
        return True
    ours, theirs = candidate.level.read(*candidate.probe), shown.read(*candidate.probe)
    return bool(np.abs(ours.astype(np.int16) - theirs).mean() <= most_difference)
