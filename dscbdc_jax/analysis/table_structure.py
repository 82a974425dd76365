"""How many clusters a table has, and whether it has more than its twin with none."""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.cluster import hierarchy

from dscbdc_jax.analysis.structure import LEAST_SAMPLES, NOTHING, Structure, alternatives
from dscbdc_jax.analysis.twins import twin
from dscbdc_jax.data.sources import has_gaps
from dscbdc_jax.ensemble import constants, levels
from dscbdc_jax.ensemble.census import Census, take_census
from dscbdc_jax.ensemble.islands import MANY, Islands, find_islands, suit_islands
from dscbdc_jax.ensemble.spaces import one_table
from dscbdc_jax.ensemble.tables import Axes, leading_axes, table_axes
from dscbdc_jax.features.columns import Columns
from dscbdc_jax.features.layers import Code
from dscbdc_jax.features.samples import Samples, dense
from dscbdc_jax.features.validation import Training
from dscbdc_jax.graphs.search import nearest
from dscbdc_jax.training.monitor import Monitor

# Up to this many samples, two twins are averaged.
_FEW_SAMPLES = 300
# Near-copies are linked, and few links are up to this many times as long as theirs.
_APART = 3
# The samples among which they are looked for; and the most groups that show no pattern.
_LINKED, _FEW_GROUPS = 1500, 20
# Islands are sought with axes for this many clusters or more.
_ISLAND_K = 60
# Islands that are fewer than this share of the search's k are a coarser level.
_OF_FIRST = 0.85
# A smaller k is supported by this fall in Ward's tree, any k by this gap and half that fall,
# or by a score this close to the best.
_OTHER_FALL, _OTHER_GAP, _OTHER_SCORE = 0.35, 0.5, 1.5


class _Table(NamedTuple):
    """Some samples' axes and, for one narrow table, their cells and what makes those features."""

    axes: Axes
    cells: np.ndarray | None
    columns: Columns | None

    def rows(self, rows: np.ndarray) -> _Table:
        cells = None if self.cells is None else self.cells[rows]
        return _Table(self.axes.rows(rows), cells, self.columns)

    def twin(self, rng: np.random.Generator) -> Axes:
        """Return a twin's axes. Many columns' own distributions leave no trace in theirs."""
        if self.cells is None or self.columns is None:
            code = leading_axes(Code((), twin(self.axes.smooth.F, rng)), levels.PROVISIONAL_K)
            return Axes(code, code, code, self.axes.width)
        X = twin(self.cells, rng, self.columns.categories)
        X = self.columns.features(X, np.zeros(len(X), bool), has_gaps(X))
        return table_axes(X, levels.PROVISIONAL_K, self.columns.standardised)


def _table(training: Training, census: Census) -> _Table:
    axes, mask, _ = one_table(census.tables, census.k)
    first = np.arange(min(len(axes.even.F), levels.SEARCHED))
    source, columns = training.sources[0], training.transforms[0]
    if len(training.sources) > 1 or not columns or axes.width >= constants.WIDE[1]:
        return _Table(axes.rows(first), None, None)
    places, given = training.samples.places, np.zeros(training.samples.n, int)
    given[places] = np.arange(len(places))
    given = given[census.rows[mask][first]]
    cells = columns.matched(source.rows(given)).X
    if cells.shape[1] > 4 * constants.WIDE[1]:  # Nearly all its columns are constant.
        return _Table(axes.rows(first), None, None)
    return _Table(axes.rows(first), dense(cells).astype(float), columns)


def _entropy(values: np.ndarray) -> float:
    return special.entr(np.unique(values, axis=0, return_counts=True)[1] / len(values)).sum()


def _copies(table: _Table) -> np.ndarray | None:
    """Return the group of each of the first samples, if most are copies or near-copies."""
    F = table.axes.even.F[:_LINKED]
    if np.median(nearest(F[:100], F, 2)[1][:, 1]) > 0.08:
        return None
    tree = hierarchy.linkage(F, "single")
    lengths = tree[:, 2].clip(1e-6)
    # For a cut above each link: the groups that are left, and those at a coarser scale.
    groups, coarser = (len(F) - np.searchsorted(lengths, x * lengths, "right") for x in (1, _APART))
    # A few groups that have some breadth are ordinary clusters.
    fitting = (groups > _FEW_GROUPS) | ((lengths < 1e-3) & (groups > 1))
    steadiness = coarser / groups * (fitting & (2 * groups <= len(F)))
    if steadiness.max() < 0.85:
        return None
    longest = lengths[steadiness.argmax()]
    if longest <= 1e-6 and table.cells is not None:
        # Columns with few values make copies by chance, unless they all but repeat each other.
        cells = np.nan_to_num(table.cells)
        if sum(map(_entropy, cells.T)) < 1.5 * _entropy(cells):
            return None
    return hierarchy.fcluster(tree, longest, "distance") - 1


def _judged(table: _Table, seed: int) -> Structure:
    n, rng = len(table.axes.even.F), np.random.default_rng([seed, 3])
    if n < LEAST_SAMPLES or not table.axes.width:
        return NOTHING
    found = levels.search(table.axes)
    twins = [table.twin(rng) for _ in range(1 + (n <= _FEW_SAMPLES))]
    lower = [
        np.mean([levels.lowest_logs(axes, graph) for axes in twins], axis=0) - own
        for graph, own in found.lowest.items()
    ]
    # Clusters make the first eigenvalues lower than the twin's, or the step after them higher.
    clumping = float(max(np.max(np.array(lower)[:, :3]), -np.diff(lower).min()))
    excess = clumping * n**0.25 / constants.CLUMPING
    if excess < 1:
        return Structure(1, "no clear structure", found.gaps, clumping)
    ks, scores, gaps = found.ks, found.scores, found.measures["gap"]
    best, behind = scores.argmax(), scores.max() - scores
    falls = found.measures["ward"] / ks**0.5
    distinct = ((falls > _OTHER_FALL) & (ks < ks[best])) | (behind < _OTHER_SCORE)
    distinct |= (gaps > _OTHER_GAP) & (falls > _OTHER_FALL / 2)
    clear = (
        excess > constants.CLEAR_CLUMPING
        and gaps[best] > constants.CLEAR_GAP
        and np.sum(behind < constants.CLEAR_LEAD) == 1
    )
    # Topics shade into each other, so no k stands out. The most modular cut is a useful level.
    modular = (ks == ks[found.measures["modularity"].argmax()]) & (not clear)
    modular &= table.axes.width >= constants.WIDE[1]
    merits = falls + gaps.clip(0) - behind / 50 + modular
    others = alternatives(ks, merits, distinct | modular, ks[best])
    return Structure(int(ks[best]), "clear" if clear else "weak", found.gaps, clumping, others)


def _counted(islands: Islands) -> Structure:
    """Return the structure of islands. Falls in Ward's tree of them are coarser levels."""
    points = islands.points[np.unique(islands.labels, return_index=True)[1]]
    falls = -np.diff(np.log(hierarchy.linkage(points, "ward")[::-1, 2] + 1e-9))
    ks = np.arange(2, len(points))
    others = alternatives(ks, falls, (falls > _OTHER_FALL) & (2 * ks <= len(points)), len(points))
    return Structure(len(points), "clear", np.zeros(0), None, others)


def _islands(training: Training, samples: Samples, seed: int, least: int) -> Islands | None:
    """Return the islands, if there are `least` or more and they are not groups of copies."""
    if not suit_islands(samples):
        return None
    census = take_census(samples, max(least, _ISLAND_K), seed)
    islands = find_islands(samples, census)
    if not islands or islands.labels.max() + 1 < max(_OF_FIRST * least, MANY):
        return None
    return islands if _copies(_table(training, census)) is None else None


def _estimate(
    training: Training, samples: Samples, seed: int
) -> tuple[Census | Islands, Structure]:
    # In a large table the search sees too few of each island even to tell that there are many.
    large = len(samples.places) > levels.SEARCHED
    if large and (islands := _islands(training, samples, seed, MANY)):
        return islands, _counted(islands)
    census = take_census(samples, levels.PROVISIONAL_K, seed)
    table = _table(training, census)
    groups = _copies(table) if len(table.axes.even.F) >= LEAST_SAMPLES else None
    found = _judged(table, seed) if groups is None else _by_groups(table, groups, seed)
    many = not large and found.n_clusters >= MANY
    if many and (islands := _islands(training, samples, seed, found.n_clusters)):
        return islands, _counted(islands)
    # The voters' noise can part copies, but no cluster can.
    most = len(np.unique(census.rows))
    others = [k for k in found.alternatives if k <= most]
    return census, found._replace(n_clusters=min(found.n_clusters, most), alternatives=others)


def estimate(
    training: Training, samples: Samples, seed: int, monitor: Monitor
) -> tuple[Census | Islands, Structure]:
    """Estimate k, and return too what the first stage can go on with."""
    monitor.progress("estimating k", 0, 1)
    found = _estimate(training, samples, seed)
    monitor.progress("estimating k", 1, 1)
    return found


def _by_groups(table: _Table, groups: np.ndarray, seed: int) -> Structure:
    """Judge one sample of each group of copies. Large groups in no pattern are the clusters."""
    sizes = np.bincount(groups)
    count, found = len(sizes), _judged(table.rows(np.unique(groups, return_index=True)[1]), seed)
    if count > levels.MOST_FOUND or np.median(sizes) < (3 if count <= _FEW_GROUPS else 5):
        return found
    patterned = (found.clumping or 0) * count**0.25 > constants.CLEAR_CLUMPING * constants.CLUMPING
    if patterned and count > _FEW_GROUPS:
        return found._replace(alternatives=[count, *found.alternatives])
    others = [found.n_clusters] * (found.verdict == "clear")
    return found._replace(n_clusters=count, verdict="clear", alternatives=others)
