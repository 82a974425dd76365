"""An estimate of the number of clusters, and how far it can be trusted."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

LEAST_SAMPLES = 9
_MOST_ALTERNATIVES = 4
Verdict = Literal["clear", "weak", "no clear structure"]


class Structure(NamedTuple):
    """An estimate of k, with its evidence.

    Attributes:
        n_clusters: The estimate; 1 if there is no clear structure.
        verdict: "clear" if this partition stands out, "weak" if the samples clump but k is a
            best guess, or "no clear structure".
        gaps: For k = 2, 3, ...: the log ratio of a graph's eigenvalue k + 1 to eigenvalue k,
            less what it would be with no clusters. Empty if no graph was needed.
        clumping: How far the low eigenvalues stand out from those of similar data with no
            clusters, as a log ratio. None if it was not needed.
        alternatives: Other values of k that the data support, best first.
    """

    n_clusters: int
    verdict: Verdict
    gaps: np.ndarray
    clumping: float | None = None
    alternatives: Sequence[int] = []

    def __str__(self) -> str:
        if self.verdict == "clear":
            return f"The data fall clearly into {self.n_clusters} clusters."
        if self.verdict == "weak":
            return f"The samples clump, but no k stands out; {self.n_clusters} is a best guess."
        return "There is no clear structure: the samples clump no more than noise does."


NOTHING = Structure(1, "no clear structure", np.zeros(0))


def alternatives(ks: np.ndarray, scores: np.ndarray, supported: np.ndarray, k: int) -> list[int]:
    """Return the few supported values other than k that score best."""
    order = np.argsort(-scores, kind="stable")
    return ks[order][(supported & (ks != k))[order]][:_MOST_ALTERNATIVES].tolist()
