"""The sections of a recipe that only slide-level models have."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from tiletrial_core.settings import Settings

SlideMethod = Literal["blend", "attention"]
SLIDE_METHODS = get_args(SlideMethod)

_Positives = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1, max_length=9)]


class Bags(Settings):
    """How much of the slides a fit holds. `tiles` is shared among them, which bounds its memory.

    Each of the `searches` reads every tile once more, to find those that the fit so far suspects.
    """

    tiles: int = Field(default=40_000, ge=1000, le=2_000_000)
    components: int = Field(default=256, ge=2, le=4096)
    inner_folds: int = Field(default=5, ge=2, le=20)
    searches: int = Field(default=1, ge=1, le=10)


class Blend(Settings):
    """The candidates: a linear model and a Gaussian kernel for each gamma, at each ridge."""

    gammas: tuple[Annotated[float, Field(gt=0)], ...] = (1, 8)
    ridges: _Positives = (0.0001, 0.001, 0.01)
    landmarks: int = Field(default=512, ge=2, le=4096)


class Attention(Settings):
    """Gated attention pooling (Ilse et al. 2018), fitted by AdamW with a cosine schedule."""

    width: int = Field(default=128, ge=2, le=2048)
    gate_width: int = Field(default=64, ge=2, le=2048)
    dropout: float = Field(default=0.25, ge=0, lt=1)
    learning_rate: float = Field(default=0.003, gt=0)
    weight_decay: float = Field(default=0.05, ge=0, le=1)
    batch_size: int = Field(default=8, ge=1, le=256)
    epochs: int = Field(default=30, ge=1, le=10_000)
