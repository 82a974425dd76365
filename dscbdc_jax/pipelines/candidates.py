"""The graphs that the `auto` preset tries. The lists are the same for all data of a kind."""

from collections.abc import Sequence
from typing import NamedTuple

from dscbdc_jax.pipelines.encodings import Encodings, is_image


class Candidate(NamedTuple):
    """One way to a graph.

    Attributes:
        codes: The names, in `Encodings`, of the codes to join.
        ridge: The weight of ‖Z‖². A large one gives plain nearest neighbours.
        neighbours: How many coefficients each sample keeps.
        power: The power of the shared-neighbour weight.
    """

    codes: tuple[str, ...]
    ridge: float
    neighbours: int
    power: float

    @property
    def signed(self) -> bool:
        """Whether a negative coefficient is a link too, as on subspaces through the origin."""
        return self.codes == ("subspace",)

    def __str__(self) -> str:
        codes = " + ".join(self.codes).replace("_", " ")
        return f"{codes}, ridge {self.ridge:g}, {self.neighbours} neighbours, power {self.power:g}"


_EDGES = ("fine", "coarse")
_MIRRORED = ("fine_mirrored", "coarse_mirrored")
_UPRIGHT = ("fine_upright", "coarse_upright")
IMAGES = (
    Candidate(("pixels",), 1, 4, 1),
    Candidate(("fine",), 1, 6, 2),
    Candidate(("coarse",), 1, 4, 1),
    Candidate(("coarse",), 4, 14, 2),
    Candidate(("coarse",), 1000, 14, 2),
    Candidate(_EDGES, 1, 4, 1),
    Candidate(_EDGES, 1, 9, 4),
    Candidate(_EDGES, 4, 6, 1),
)
ISOLATED_OBJECTS = (
    Candidate(_UPRIGHT, 10, 14, 2),
    Candidate(_UPRIGHT, 1000, 14, 2),
)
SYMMETRIC_IMAGES = (
    Candidate(_MIRRORED, 1, 6, 2),
    Candidate(_MIRRORED, 1, 9, 4),
    Candidate(_MIRRORED, 4, 6, 1),
    Candidate(_MIRRORED, 4, 9, 2),
)
VECTORS = (
    Candidate(("subspace",), 0.1, 12, 1),
    Candidate(("subspace",), 1, 8, 2),
    Candidate(("subspace",), 1, 20, 2),
    Candidate(("cosine",), 4, 8, 2),
    Candidate(("cosine",), 4, 20, 2),
    Candidate(("cosine_components",), 4, 20, 2),
    Candidate(("kernel",), 1, 8, 2),
    Candidate(("kernel",), 1, 20, 2),
    Candidate(("kernel",), 1000, 20, 2),
    Candidate(("kernel_standardised",), 4, 20, 2),
    Candidate(("kernel_components",), 1, 20, 2),
    Candidate(("kernel_components",), 0.1, 12, 2),
    Candidate(("kernel_leading",), 1000, 20, 2),
    Candidate(("kernel_leading",), 1000, 40, 1),
)
VIEWS = (
    Candidate(("direction",), 2, 80, 0),
    Candidate(("direction",), 30, 20, 0),
    Candidate(("kernel_leading",), 1000, 20, 0),
    Candidate(("subspace",), 2, 20, 0),
)


def candidates_for(views: Sequence[Encodings]) -> tuple[Candidate, ...]:
    """Return the list for this kind of data."""
    if all(is_image(encodings.view) for encodings in views):
        isolated = all(encodings.plain_background for encodings in views)
        symmetric = all(encodings.mirrors_belong for encodings in views)
        return IMAGES + ISOLATED_OBJECTS * isolated + SYMMETRIC_IMAGES * symmetric
    return VECTORS if len(views) == 1 else VIEWS


def code_names(candidate: Candidate, encodings: Encodings) -> tuple[str, ...]:
    """Return the codes that a view lends to a candidate. Among tables, images lend their edges."""
    if is_image(encodings.view) and candidate in VIEWS:
        return _EDGES
    return candidate.codes
