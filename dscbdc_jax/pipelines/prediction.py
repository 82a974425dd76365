"""Labels for new samples: each is expressed by the training samples, whose clusters then vote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dscbdc_jax.ops.ridge import ridge_keys
from dscbdc_jax.pipelines.layers import Code, Layer, encode
from dscbdc_jax.pipelines.neighbours import largest_products
from dscbdc_jax.pipelines.samples import View, present


class Part(NamedTuple):
    """One encoder of one view, and its weight among those that are joined."""

    view: int
    weight: float
    chain: tuple[Layer, ...]


def join(codes: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Set codes side by side in rows of unit length, so that their Gram matrices average."""
    F = np.hstack([code * np.float32(w) ** 0.5 for code, w in zip(codes, weights, strict=True)])
    F /= np.maximum(np.sqrt(np.einsum("ij,ij->i", F, F)), 1e-12)[:, None]
    return F


def with_gaps(F: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Spread the codes of the present samples over all rows. A missing sample's code is zero."""
    if mask.all():
        return F
    full = np.zeros((len(mask), F.shape[1]), F.dtype)
    full[mask] = F
    return full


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

    def votes(self, views: Sequence[View]) -> np.ndarray:
        """Return each sample's share of votes for each cluster."""
        codes = []
        for part in self.parts:
            mask = present(views[part.view])
            if mask.all():
                codes.append(encode(part.chain, views[part.view]))
            else:
                # One stand-in row gives the code's width even if no sample is present.
                rows = np.nan_to_num(views[part.view][mask | (np.arange(len(mask)) == 0)])
                codes.append(with_gaps(encode(part.chain, rows)[int(not mask[0]) :], mask))
        F = join(codes, [part.weight for part in self.parts])
        index, strength = largest_products(F, self.keys, self.voters, self.signed)
        votes = np.zeros((len(F), self.labels.max() + 1))
        np.add.at(votes, (np.arange(len(F))[:, None], self.labels[index]), strength**2)
        votes[~votes.any(axis=1)] = 1
        return votes / votes.sum(axis=1, keepdims=True)


def reference(
    codes: Sequence[tuple[int, float, Code]],
    labels: np.ndarray,
    ridge: float = 1.0,
    voters: int = 6,
    signed: bool = False,
) -> Predictor:
    """Build a predictor from (view, weight, code) triples of the training samples."""
    F = join([code.F for _, _, code in codes], [weight for _, weight, _ in codes])
    parts = tuple(Part(view, float(weight), code.chain) for view, weight, code in codes)
    return Predictor(parts, np.array(ridge_keys(F, ridge)), labels, voters, signed)
