"""The choices that an analysis can be given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Literal, get_args

from tiletrial_core.errors import InputError
from tiletrial_core.roc import Covariance

Normalize = Literal["none", "sum", "softmax"]
Fixed = Literal["none", "readers", "cases"]


@dataclass(frozen=True)
class Options:
    """See `reader_study.analyze` for what each means."""

    cluster_by: str | None = None
    covariance: Covariance = "jackknife"
    normalize: Normalize = "none"
    fixed: Fixed = "none"
    reference: str | None = None
    positive: str | None = None
    threshold: float | None = None
    standalone: Sequence[str] = ()
    markers: Sequence[str] = ()
    raters: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    sheets: Sequence[str] = ()
    primary: str | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        for name in ("standalone", "markers", "raters", "sheets"):
            if isinstance(only := getattr(self, name), str):
                object.__setattr__(self, name, [only])
        for name, kind in (("covariance", Covariance), ("normalize", Normalize), ("fixed", Fixed)):
            if getattr(self, name) not in get_args(kind):
                raise InputError(
                    f"--{name} is {getattr(self, name)!r}. "
                    f"Choose one of: {', '.join(get_args(kind))}."
                )
        if self.margin is not None and not 0 < self.margin < 1:
            raise InputError(
                f"--margin is {self.margin}. Give the largest acceptable loss as a positive "
                "fraction, such as 0.05."
            )
        if self.threshold is not None and not isfinite(self.threshold):
            raise InputError(f"--threshold is {self.threshold}. Give a number.")
