"""The names under which programs write scores, and the choice of the class to show."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from tiletrial_core.errors import InputError
from tiletrial_core.names import ANY_FINDING, name_key
from tiletrial_core.wording import few
from wsi.overlays.options import OverlayOptions

_BARE = ("score", "probability", "prob", "attention", "attention_score")
_OF_A_CLASS = re.compile(
    r"(?:score|probability|prob|p)[_:\s]+(.+)|(.+?)[_:\s]+prob(?:ability)?", re.IGNORECASE
)


def score_names(names: Iterable[str], options: OverlayOptions) -> dict[str, str]:
    """Of columns or properties, the one that holds each class's score. "" is no class's."""
    known = {name_key(name): name for name in (options.shown_class, *options.classes) if name}
    found: dict[str, str] = {}
    plain: dict[str, str] = {}
    for name in names:
        if name_key(name) in _BARE:
            if name_key(name) in known or "" not in found:
                found[""] = name
        elif name_key(name) in known:
            plain[known[name_key(name)]] = name
        elif match := _OF_A_CLASS.fullmatch(name.strip()):
            label = match[1] or match[2]
            found[known.get(name_key(label), label)] = name
    # Beside scores, a column that is named as a class may be the truth.
    return {k: name for k, name in plain.items() if not (found and k in options.classes)} | found


def class_to_show(scored: Collection[str], options: OverlayOptions, source: Path) -> str:
    """One of the classes that have scores."""
    wanted = options.shown_class
    if wanted in scored:
        return str(wanted)
    if not wanted and ANY_FINDING in scored:
        return ANY_FINDING
    if len(scored) == 1 and (not wanted or "" in scored):
        return next(iter(scored))
    missing = f"no score for {wanted!r}, but " if wanted else ""
    raise InputError(
        f"{source} has {missing}scores for: {few(filter(None, scored), 12)}. Say which the heat "
        "map is to show with overlay_class."
    )
