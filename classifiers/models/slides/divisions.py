"""The questions of yes or no into which a slide model divides its classes."""

import numpy as np


def divisions(classes: int, ordered: bool) -> np.ndarray:
    """Which classes (columns) answer yes to each question: is it this class, or this grade or more?

    A class's logit is the sum of those of its questions, so grades share their evidence.

    >>> divisions(3, ordered=True).astype(int).tolist()
    [[0, 1, 1], [0, 0, 1]]
    """
    if ordered or classes == 2:
        return np.arange(classes) > np.arange(classes - 1)[:, None]
    return np.eye(classes, dtype=bool)


def sides(questions: np.ndarray) -> np.ndarray:
    """Each question's yes, and then each one's no. Either may be the one that has a lesion."""
    return np.r_[questions, ~questions]


def own_sides(questions: np.ndarray) -> np.ndarray:
    """For each class, the side that speaks for it. For a grade, that is it or any above it."""
    count, classes = questions.shape
    return np.arange(count) if count == classes else np.r_[count, np.arange(count)]
