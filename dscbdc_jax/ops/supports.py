"""The set of sample pairs on which Z, C and D hold values.

The updates of the block-diagonal model are element-wise, so they are written
against this small interface and never index a matrix themselves.
"""

import dataclasses
import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from dscbdc_jax.ops.backends import namespace, on_host, segment_min, segment_sum, take
from dscbdc_jax.ops.products import exact_matmul

_CACHED_VALUES = 1 << 17


class Support(Protocol):
    """A symmetric set of pairs (i, j). `A` is an array with one value for each."""

    def transpose(self, A: Array) -> Array:
        """Return A_ji at each pair (i, j)."""

    def ends(self, x: Array) -> tuple[Array, Array]:
        """Return x_i and x_j at each pair, in shapes that broadcast against `A`."""

    def off_diagonal(self, A: Array) -> Array:
        """Set the pairs (i, i) to zero."""

    def degree(self, A: Array) -> Array:
        """Sum each row."""

    def row_min(self, A: Array) -> Array:
        """Take the minimum of each row of integers."""

    def apply(self, A: Array, V: Array) -> Array:
        """Multiply by an n x m block."""

    def inner(self, U: Array, V: Array) -> Array:
        """Return the inner product of row i of U and row j of V at each pair."""


class Dense(NamedTuple):
    """All pairs, held as n x n matrices."""

    def transpose(self, A: Array) -> Array:
        return A.T

    def ends(self, x: Array) -> tuple[Array, Array]:
        return x[:, None], x[None, :]

    def off_diagonal(self, A: Array) -> Array:
        xp = namespace(A)
        i, j = self.ends(xp.arange(A.shape[0]))
        return xp.where(i == j, 0, A)

    def degree(self, A: Array) -> Array:
        return A.sum(axis=1)

    def row_min(self, A: Array) -> Array:
        return A.min(axis=1)

    def apply(self, A: Array, V: Array) -> Array:
        return exact_matmul(A, V)

    def inner(self, U: Array, V: Array) -> Array:
        return exact_matmul(U, V.T)


DENSE = Dense()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Edges:
    """A symmetric edge list, in strips of equally many edges that share a row.

    Summing inside a strip is a plain reduction, so only one value for each
    strip is scattered. Unused places point at their own row.

    Attributes:
        rows: Each strip's row, ascending.
        columns: Each place's column, (strips, width).
        mirror: The flat position of each place's transposed edge.
        n: The number of samples.
    """

    rows: Array
    columns: Array
    mirror: Array
    n: int = dataclasses.field(metadata={"static": True})

    def transpose(self, A: Array) -> Array:
        return take(A.ravel(), self.mirror)

    def ends(self, x: Array) -> tuple[Array, Array]:
        return take(x, self.rows)[:, None], take(x, self.columns)

    def off_diagonal(self, A: Array) -> Array:
        return namespace(self, A).where(self.rows[:, None] == self.columns, 0, A)

    def degree(self, A: Array) -> Array:
        return segment_sum(A.sum(axis=1), self.rows, self.n, ascending=True)

    def row_min(self, A: Array) -> Array:
        return segment_min(A.min(axis=1), self.rows, self.n, ascending=True)

    def apply(self, A: Array, V: Array) -> Array:
        if on_host(self, A, V):
            layout = A.ravel(), self.columns.ravel(), self._row_starts
            return sparse.csr_array(layout, (self.n, self.n)) @ V
        # Place by place, XLA fuses the gathers and never holds edges x m values.
        terms = (A[:, p, None] * take(V, self.columns[:, p]) for p in range(A.shape[1]))
        return segment_sum(functools.reduce(jnp.add, terms), self.rows, self.n, ascending=True)

    def inner(self, U: Array, V: Array) -> Array:
        if on_host(self, U, V):
            size = max(1, _CACHED_VALUES // (self.columns.shape[1] * V.shape[1]))
            runs = (slice(start, start + size) for start in range(0, len(self.rows), size))
            parts = [take(V, self.columns[s]) @ take(U, self.rows[s])[:, :, None] for s in runs]
            return np.concatenate(parts)[:, :, 0]  # type: ignore[return-value]
        own = take(U, self.rows)
        return lax.map(lambda column: jnp.sum(own * take(V, column), axis=1), self.columns.T).T

    @functools.cached_property
    def _row_starts(self) -> np.ndarray:
        strips = np.searchsorted(self.rows, np.arange(self.n + 1))
        return (strips * self.columns.shape[1]).astype(np.int32)
