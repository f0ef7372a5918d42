"""What made a set of features, and whether two sets may be used together."""

import re
from collections.abc import Mapping, Sequence

from pydantic import Field

from classifiers.networks.declared import declared
from tiletrial_core.errors import InputError
from tiletrial_core.settings import Settings

MOST_WIDTH = 65_536
STATEMENT_FILE = "features.toml"

# Scanners of one magnification differ by less; 224 and 256 px of one scanner by more.
_SCALE_TOLERANCE = 1.1
_HOW_TO_STATE = f"state it in a {STATEMENT_FILE} beside the feature files"
_HOW_TO_RETRAIN = f"train again with this in a {STATEMENT_FILE} beside the training features"


class FeatureSpace(Settings):
    """Features are comparable within one space. What a file does not say is empty.

    `digest` is that of our own encoder's weights and form, and `microns` the side of a tile.
    """

    width: int = Field(ge=1, le=MOST_WIDTH)
    encoder: str = Field(default="", max_length=500)
    digest: str = Field(default="", max_length=64)
    microns: float | None = Field(default=None, gt=0)
    views: int = Field(default=1, ge=1, le=8)

    def describe(self) -> str:
        """The space in words.

        >>> FeatureSpace(width=1024, encoder="uni", microns=112).describe()
        'uni, 1,024 features of 112 µm tiles'
        """
        tiles = f"{self.microns:.4g} µm tiles" if self.microns else "tiles of unstated size"
        views = f" in {self.views} views" * (self.views > 1)
        encoder = self.encoder or "an unnamed encoder"
        return f"{encoder}, {self.width:,} features of {tiles}{views}"


def encoder_key(name: str) -> str:
    """One key for each tool's spelling of an encoder. STAMP may add a hash of its code.

    >>> {encoder_key(name) for name in ("MahmoodLab/UNI", "uni_v1", "uni-02627079")}
    {'uni'}
    """
    bare = re.sub(r"-[0-9a-f]{8}$", "", name.rstrip("/").rpartition("/")[2].casefold())
    return known.name if (known := declared(bare)) else re.sub(r"[\W_]", "", bare)


def common_space(spaces: Mapping[str, FeatureSpace]) -> tuple[FeatureSpace, list[str]]:
    """The space of a cohort's slides, by name, and cautions on what could not be checked."""
    by_scale = sorted(spaces, key=lambda name: spaces[name].microns or 0)
    # Likeness is not transitive: one that states its weights speaks for those that do not.
    stating = max(by_scale, key=lambda name: bool(spaces[name].digest))
    for one, other in [*((stating, name) for name in by_scale), (by_scale[0], by_scale[-1])]:
        _refuse_mixing(spaces[one], spaces[other], f"{one} has", f"{other} has")
    middle = spaces[by_scale[len(by_scale) // 2]].microns
    return spaces[stating].model_copy(update={"microns": middle}), _cautions(*spaces.values())


def check_space(expected: FeatureSpace, found: FeatureSpace, what: str) -> list[str]:
    """Refuse features that are unlike a model's. Returns cautions on what could not be checked."""
    lacking = (found.encoder and not expected.encoder) or (found.microns and not expected.microns)
    how = _HOW_TO_RETRAIN if lacking else _HOW_TO_STATE
    _refuse_mixing(expected, found, "The model learned from", f"{what} has", how)
    return _cautions(expected, found)


def scales_differ(microns: Sequence[float]) -> bool:
    return bool(microns) and max(microns) > min(microns) * _SCALE_TOLERANCE


def _refuse_mixing(
    one: FeatureSpace, other: FeatureSpace, first: str, second: str, how: str = _HOW_TO_STATE
) -> None:
    if cause := _difference(one, other, how):
        raise InputError(
            f"{first} {one.describe()}, but {second} {other.describe()}. {cause} Otherwise, embed "
            "all slides with one encoder at one scale."
        )


def _difference(one: FeatureSpace, other: FeatureSpace, how: str) -> str:
    if one.digest and other.digest:
        same = one.digest == other.digest
    else:
        named = one.encoder and other.encoder
        same = not named or encoder_key(one.encoder) == encoder_key(other.encoder)
    if not same or (one.width, one.views) != (other.width, other.views):
        return "Their encoders' weights or pooling differ: check that these are the right files."
    sides = [space.microns for space in (one, other) if space.microns]
    if scales_differ(sides):
        return "Their scales differ: check that these are the right files."
    if bool(one.encoder) != bool(other.encoder):
        return f'If the encoder is the same, {how}: encoder = "NAME".'
    if len(sides) == 1:
        return f"If the scale is the same, {how}: microns = {sides[0]:.4g}."
    return ""


def _cautions(*spaces: FeatureSpace) -> list[str]:
    """For spaces that `_difference` has passed."""
    facts = {"encoder": spaces[0].encoder, "scale": spaces[0].microns}
    cautions = []
    if unstated := [name for name, value in facts.items() if not value]:
        cautions.append(
            f"The feature files do not state their {' or '.join(unstated)}, so a mix would go "
            f"unnoticed. Check that all were made alike, and {_HOW_TO_STATE}."
        )
    if len({bool(space.digest) for space in spaces}) > 1:
        cautions.append(
            "Features made by tiletrial meet another tool's. Their encoders agree by name and "
            "width, but the tools may resize or pool differently."
        )
    return cautions
