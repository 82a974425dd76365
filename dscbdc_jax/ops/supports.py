"""The set of sample pairs on which Z, C and D hold values.

The updates of the block-diagonal model are element-wise, so they are written
against this small interface and never index a matrix themselves.
"""

import dataclasses
import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from dscbdc_jax.ops.products import exact_matmul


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
        """Take the minimum of each row."""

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
        i, j = self.ends(jnp.arange(A.shape[0]))
        return jnp.where(i == j, 0, A)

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
        return _rows(A.ravel(), self.mirror)

    def ends(self, x: Array) -> tuple[Array, Array]:
        return _rows(x, self.rows)[:, None], _rows(x, self.columns)

    def off_diagonal(self, A: Array) -> Array:
        return jnp.where(self.rows[:, None] == self.columns, 0, A)

    def degree(self, A: Array) -> Array:
        return self._by_row(A.sum(axis=1))

    def row_min(self, A: Array) -> Array:
        return jax.ops.segment_min(A.min(axis=1), self.rows, self.n, indices_are_sorted=True)

    def apply(self, A: Array, V: Array) -> Array:
        # Place by place, XLA fuses the gathers and never holds edges x m values.
        terms = (A[:, p, None] * _rows(V, self.columns[:, p]) for p in range(A.shape[1]))
        return self._by_row(functools.reduce(jnp.add, terms))

    def inner(self, U: Array, V: Array) -> Array:
        own = _rows(U, self.rows)
        return lax.map(lambda column: jnp.sum(own * _rows(V, column), axis=1), self.columns.T).T

    def _by_row(self, x: Array) -> Array:
        return jax.ops.segment_sum(
            x, self.rows, self.n, indices_are_sorted=True, mode="promise_in_bounds"
        )


def _rows(x: Array, index: Array) -> Array:
    return jnp.asarray(x).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
