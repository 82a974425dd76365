"""From a candidate chosen on the survey to its graph on all samples, in near-linear time."""

from collections.abc import Sequence

from dscbdc_jax.pipelines.candidates import Candidate
from dscbdc_jax.pipelines.encodings import principal_axes
from dscbdc_jax.pipelines.layers import Code
from dscbdc_jax.pipelines.prediction import encode_present, filled
from dscbdc_jax.pipelines.samples import View
from dscbdc_jax.pipelines.survey import Source, Survey

_CODE_WIDTH = 128
_CODE_VALUES = 3_000_000


class AllSamples(Source):
    """A survey's encoders, narrowed to their principal axes and run on every sample."""

    def __init__(self, views: Sequence[View], survey: Survey):
        self.views, self.survey, self.n = views, survey, views[0].shape[0]
        self.k, self.small = survey.k, False
        self._codes: dict[tuple[int, str], Code] = {}

    def code(self, v: int, name: str) -> Code:
        if (v, name) not in self._codes:
            chain, F = self.survey.encodings[v][name]
            width = max(_CODE_WIDTH, 2 * self.survey.k, min(_CODE_VALUES // self.n, 512))
            if F.shape[1] > width:
                chain, F = Code(chain, F).then(principal_axes(F, width, centre=False))
            everywhere = filled(encode_present(chain, self.views[v]), F.mean(axis=0))
            self._codes[v, name] = Code(chain, everywhere)
        return self._codes[v, name]

    def recipe(self, candidate: Candidate) -> list[tuple[int, float, str]]:
        return self.survey.recipe(candidate)

    def ridge(self, candidate: Candidate) -> float:
        """Return the ridge that weighs as much against all samples as it did in the survey."""
        return candidate.ridge * self.n / len(self.survey.rows)
