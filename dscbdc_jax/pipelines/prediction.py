"""Labels for new samples: each is expressed by the training samples, whose clusters then vote."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dscbdc_jax.ops.ridge import ridge_keys
from dscbdc_jax.ops.threads import MOST_WORKERS, in_threads, serial_blas
from dscbdc_jax.pipelines.layers import Code, Layer, encode
from dscbdc_jax.pipelines.monitor import QUIET, Monitor
from dscbdc_jax.pipelines.neighbours import largest_products
from dscbdc_jax.pipelines.samples import View, present

_BLOCK_ROWS, _PRETRAINED_ROWS = 2048, 128


class Part(NamedTuple):
    """One encoder of one view, its weight among those joined, and a missing sample's code."""

    view: int
    weight: float
    chain: tuple[Layer, ...]
    fill: np.ndarray


def join(codes: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Set codes side by side in rows of unit length, so that their Gram matrices average."""
    F = np.hstack([code * np.float32(w) ** 0.5 for code, w in zip(codes, weights, strict=True)])
    F /= np.maximum(np.sqrt(np.einsum("ij,ij->i", F, F)), 1e-12)[:, None]
    return F


def filled(F: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """Give missing samples, whose codes are NaN, the code `fill`, in place."""
    F[np.isnan(F[:, 0])] = fill
    return F


def encode_present(
    chain: Sequence[Layer], view: View, stage: str = "", monitor: Monitor = QUIET
) -> np.ndarray:
    """Run a chain on a view, a block of rows at a time. A missing sample's code is NaN."""
    mask, F, pretrained = present(view), np.empty(0), chain[0].kind == "pretrained"
    size = _PRETRAINED_ROWS if pretrained else _BLOCK_ROWS

    def encoded(task: tuple[int, Any]) -> tuple[int, np.ndarray]:
        start, kept = task
        X, whole = view[start : start + size], mask[start : start + size].all()
        X = X if sparse.issparse(X) or whole else np.nan_to_num(X)
        return start, kept[0] if kept else encode(chain, X)

    tasks = ((i, monitor.recall(f"{stage}, from {i}")) for i in range(0, len(mask), size))
    # A large network's products fill the cores by themselves.
    with contextlib.closing(
        in_threads(encoded, tasks, 1 if pretrained else MOST_WORKERS)
    ) as blocks:
        for start, block in blocks:
            monitor.keep(f"{stage}, from {start}", [block], finished=True)
            F = F if start else np.empty((len(mask), block.shape[1]), np.float32)
            F[start : start + size] = np.where(mask[start : start + size, None], block, np.nan)
            monitor.progress(stage, min(start + size, len(mask)), len(mask))
    return F


class Predictor(NamedTuple):
    """All that labelling new samples needs.

    Attributes:
        parts: The encoders.
        keys: A new code's inner products with these rows are its coefficients.
        labels: The cluster of each key.
        voters: How many of the largest coefficients vote.
        signed: Whether negative coefficients vote too, as on subspaces through the origin.
    """

    parts: tuple[Part, ...]
    keys: np.ndarray
    labels: np.ndarray
    voters: int
    signed: bool

    def codes(self, views: Sequence[View]) -> np.ndarray:
        """Return the joined codes of samples."""
        codes = [
            filled(encode_present(part.chain, views[part.view]), part.fill) for part in self.parts
        ]
        return join(codes, [part.weight for part in self.parts])

    def votes(self, views: Sequence[View]) -> np.ndarray:
        """Return each sample's share of votes for each cluster."""
        F = self.codes(views)
        index, strength = largest_products(F, self.keys, self.voters, self.signed)
        votes = np.zeros((len(F), self.labels.max() + 1))
        np.add.at(votes, (np.arange(len(F))[:, None], self.labels[index]), strength**2)
        votes[~votes.any(axis=1)] = 1
        return votes / votes.sum(axis=1, keepdims=True)


@serial_blas
def reference(
    codes: Sequence[tuple[int, float, Code]],
    labels: np.ndarray,
    ridge: float = 1.0,
    voters: int = 6,
    signed: bool = False,
) -> Predictor:
    """Build a predictor from (view, weight, code) triples of the training samples."""
    F = join([code.F for _, _, code in codes], [weight for _, weight, _ in codes])
    parts = tuple(
        Part(view, float(weight), code.chain, code.F.mean(axis=0)) for view, weight, code in codes
    )
    return Predictor(parts, ridge_keys(F, ridge), labels, voters, signed)
