"""The arm that differences are taken against, on which their sign depends."""

from dataclasses import replace

import pandas as pd

from reader_study.formats.reading import Basis, Reading
from reader_study.options import Options
from reader_study.statistics.arms import assistance_of, natural_order
from reader_study.statistics.checks import MAX_ARMS
from reader_study.statistics.reads import models_as_arms
from tiletrial_core.names import NO, UNAIDED, YES, choose, name_key
from tiletrial_core.tables.sheets import one_spelling
from tiletrial_core.wording import few

_EARLIER_AND_LATER = (("pre", "post"), ("before", "after"), ("off", "on"))
_USUAL_PRACTICE = (
    *("microscope", "glass", "manual", "standard", "conventional", "routine", "usual", "care"),
    *("alone", "human", "pathologist", "radiologist", "reader"),
)


def with_reference(rows: pd.DataFrame, header: str, options: Options, reading: Reading) -> Options:
    """The options with the reference arm spelt out, if it is stated or plain. Else ask for it.

    `header` is what the file calls its column of arms.
    """
    by_model = rows["kind"] == "model" if "kind" in rows else pd.Series(False, rows.index)
    are_models = by_model.all() and "reader" in rows and rows["reader"].nunique() > 1
    if are_models and "arm" in rows:
        rows = models_as_arms(rows)
    elif "arm" not in rows:
        return options
    names = rows["arm"] if by_model.all() or not by_model.any() else rows["arm"][~by_model]
    arms = natural_order(one_spelling(pd.Series(names.unique())).drop_duplicates())
    basis: Basis = "stated"
    if options.reference is not None:
        reference, why = choose(options.reference, arms, "arm", reading.name), "as stated"
    elif not 1 < len(arms) <= MAX_ARMS:
        return options
    elif options.markers:
        reference = choose(options.markers[0], arms, "column", reading.name)
        why = "the first marker named"
    # The names of models say nothing of assistance.
    elif not are_models and (found := _plain(arms, header, options)):
        (reference, why), basis = found, "plain"
    else:
        what = "model" if are_models else "arm"
        text = f"Which {what} is the reference, that differences are taken against: "
        reading.ask_which(f"{text}{few(arms, MAX_ARMS)}?", "reference", "ARM", arms)
        return options
    text = f"Differences are taken against the arm “{reference}”, {why}."
    reading.record("reference", reference, basis, text)
    return replace(options, reference=reference)


def _plain(arms: list[str], header: str, options: Options) -> tuple[str, str] | None:
    """The reference that the arms' names put beyond doubt, and why."""
    keys = {name_key(arm): arm for arm in arms}
    unaided = [arm for arm in arms if assistance_of(arm) is False]
    if UNAIDED in keys or len(unaided) == 1:
        return keys.get(UNAIDED, unaided[0]), "which is named as the one without help"
    unnamed = [arm for arm in arms if assistance_of(arm) is not True]
    if len(unnamed) == 1 and set(name_key(unnamed[0]).split("_")) <= set(_USUAL_PRACTICE):
        return unnamed[0], "which is named as usual practice"
    says_help = True if name_key(header) in ("assistance", "model") else assistance_of(header)
    no = [arm for key, arm in keys.items() if key in (*NO, "off")]
    yes = [arm for key, arm in keys.items() if key in (*YES, "on")]
    if says_help is not None and len(no) == len(yes) == 1 and len(arms) == 2:
        return (no if says_help else yes)[0], f"in which “{header}” says that there was no help"
    for earlier, later in _EARLIER_AND_LATER:
        if set(keys) == {earlier, later}:
            return keys[earlier], "as the names of the arms make plain"
    # Numbered arms have their author's order, though it does not say which is the standard.
    if says_help is None and options.margin is None and all(arm.isdecimal() for arm in arms):
        return arms[0], "which has the lowest number"
    return None
