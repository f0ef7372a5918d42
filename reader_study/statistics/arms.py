"""Which arm had the model's help, as far as the arms' names tell."""

import re
from collections.abc import Sequence

from tiletrial_core.names import fold

_HELP = r"(?:ai|cad|model|assistance|ai_assistance|ai_support)"
_WITHOUT = rf"un(?:aided|assisted)|(?:without|w/o|no|non|pre|before)_?{_HELP}"
_WITH = rf"(?:ai_)?(?:aided|assisted)|(?:with|post|after)_?{_HELP}|ai|cad"
# The name of an arm, among other words.
ARM_IN_A_NAME = re.compile(rf"(?<![^\W_])(?:(?P<without>{_WITHOUT})|{_WITH})(?![^\W_])")


def assistance_of(arm: str) -> bool | None:
    """True for `With AI`, False for `unassisted`, and None for a name that does not say."""
    if fold(arm) in ("without", "baseline", "control", "with"):
        return fold(arm) == "with"
    found = ARM_IN_A_NAME.search(fold(arm))
    return not found["without"] if found else None


def likely_references(arms: Sequence[str]) -> list[str]:
    """The arms without the model: those that say so, else those that do not say otherwise."""
    ranks = {arm: [False, None, True].index(assistance_of(arm)) for arm in arms}
    best = min(ranks.values())
    return [arm for arm in arms if ranks[arm] == best]
