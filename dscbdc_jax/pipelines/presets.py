"""The `paper` presets: the only place where a constant depends on a dataset's name.

The channels, fine-tuning steps and alphas are the paper's. The rest it leaves
open, and they were chosen against the labels; docs/paper.md lists them.
"""

from collections.abc import Mapping
from typing import NamedTuple

from dscbdc_jax.clustering.affinity import Refinement
from dscbdc_jax.pipelines.deep import Recipe
from dscbdc_jax.pipelines.plans import Settings


class Tuning(NamedTuple):
    """A baseline's settings, and its refinement if it is scored with the refined affinity."""

    settings: Settings
    refinement: Refinement | None = None


class Preset(NamedTuple):
    """A dataset's constants.

    Attributes:
        recipe: For the deep methods.
        baselines: For the others, by name.
    """

    recipe: Recipe = Recipe()
    baselines: Mapping[str, Tuning] = {}


_OBJECTS = {"alpha1": 1.0, "alpha2": 40.0, "alpha3": 1.0, "alpha4": 2.0}
_FACES = {"alpha1": 2.0, "alpha2": 40.0, "alpha3": 1.25, "alpha4": 2.0}

PAPER = {
    "coil20": Preset(
        Recipe((15,), 5000, 40, 40, _OBJECTS, Refinement(0.04, 12, 8)),
    ),
    "orl": Preset(
        Recipe(
            (3, 3, 5),
            30000,
            700,
            700,
            {**_FACES, "pretrain_rate": 0.01},
            Refinement(0.2, 3, 1, False, True),
            Refinement(0.4, 2, 1, False, True),
        ),
    ),
    "yaleb": Preset(
        Recipe((20,), 5000, 450, 450, _FACES, Refinement(0.5, 14, 6, positive=True)),
    ),
    "pie": Preset(
        Recipe((20,), 5000, 160, 450, _OBJECTS, Refinement(0.27, 3, 3.5)),
    ),
}
