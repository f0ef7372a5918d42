"""Give each slide of a cohort its annotation file, and leave no file behind by a slip."""

from collections.abc import Collection, Mapping
from pathlib import Path

from tiletrial_core.files import PathLike
from wsi.annotations.files import is_other_archive, looks_like_annotations
from wsi.matching import (
    ANNOTATION_SUFFIXES,
    ARCHIVE_SUFFIXES,
    LOSSLESS_SUFFIXES,
    match_files,
    refuse_strays,
)


def pair_annotations(
    slides: Mapping[str, Path], needed: Collection[str], source: PathLike, as_masks: bool
) -> dict[str, Path]:
    """The annotation file or label mask of each slide that has one.

    A `needed` slide whose file is misnamed would take its diagnosis for every tile, or lose its
    labels, so that is an error.
    """
    if as_masks:
        paired, spare = match_files(slides, source, LOSSLESS_SUFFIXES, "label masks")
    else:
        suffixes = (*ANNOTATION_SUFFIXES, *ARCHIVE_SUFFIXES)
        advice = " For label masks, add --mask-classes."
        paired, spare = match_files(
            slides, source, suffixes, "annotation files", is_other_archive, advice
        )
    lacking = [name for name in needed if name not in paired]
    refuse_strays(source, lacking, (x for x in spare if as_masks or looks_like_annotations(x)))
    return paired
