"""The graph that the `auto` preset's alternation starts from, by voters or by candidates."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from dscbdc_jax.analysis.prediction import Predictor, make_predictor, neighbour_predictor
from dscbdc_jax.ensemble import consensus, constants
from dscbdc_jax.ensemble.selection import Route, Selection
from dscbdc_jax.ensemble.trials import relative_gap
from dscbdc_jax.ensemble.voting import Ballot
from dscbdc_jax.features.samples import STREAMED
from dscbdc_jax.graphs.assignment import by_size
from dscbdc_jax.graphs.neighbourhoods import edge_distances
from dscbdc_jax.graphs.spectral import spectrum, with_loops
from dscbdc_jax.pipelines.plans import Job, Outcome
from dscbdc_jax.threads import serial_blas

_PIVOTS = 48


class Anchors(NamedTuple):
    """The first graph, split among the views.

    Attributes:
        graph: The whole graph.
        values: Each view's values on its stored edges.
        presence: The samples that each view describes.
        prior: Each view's weight.
        vectors: k eigenvectors, from which W starts.
        distances: On each stored edge, from 0 within a cluster to 1 between two.
        outcome: As in `Context`.
        blend: As in `Context`.
    """

    graph: sparse.csr_array
    values: list[np.ndarray]
    presence: np.ndarray
    prior: np.ndarray
    vectors: np.ndarray
    distances: np.ndarray
    outcome: Outcome
    blend: consensus.Blend | None = None


def known_outcome(selection: Selection) -> Outcome:
    """Return what a selection says of the outcome."""
    best, coded, k = selection.trials[0].candidate, selection.coded, selection.coded.k

    def predictor(labels: np.ndarray) -> Predictor:
        voters = min(best.neighbours, max(4, len(labels) // k))
        return make_predictor(coded.parts(best), labels, coded.ridge(best), voters, best.signed)

    chosen = zip(selection.trials, selection.shares, strict=True)
    notes = {
        "path": "dense" if coded is selection.survey else "sparse",
        "candidates": {str(trial.candidate): float(share) for trial, share in chosen},
        "eigengaps": selection.gaps,
    }
    embeddings = [trial.spectrum.vectors[:, :k] for trial in selection.tried]
    return Outcome(
        None, predictor=predictor, notes=notes, embeddings=embeddings, rows=selection.order
    )


def from_candidates(job: Job, selection: Selection) -> Anchors:
    best, prior = selection.trials[0].candidate, selection.survey.view_weights
    blend = consensus.blend(selection.trials, selection.shares)
    embeddings = [trial.spectrum.vectors[:, : job.k] for trial in selection.trials]
    distances = selection.shares @ np.array([edge_distances(blend.graph, U) for U in embeddings])
    values = [blend.graph.data]
    if len(prior) > 1:
        codes, ridge = selection.view_codes(best), selection.coded.ridge(best)
        values = consensus.split_by_view(blend.graph, codes, prior, ridge, best.signed)
    outcome = known_outcome(selection)
    return Anchors(
        blend.graph, values, selection.presence, prior, embeddings[0], distances, outcome, blend
    )


@serial_blas
def from_voters(job: Job, ballot: Ballot, path: Route) -> Anchors:
    graph, views = ballot.template.sorted_indices(), job.samples.views
    decided = len(ballot.shares) == 1
    if decided:  # The template's blocks are known, so nothing needs to be solved for.
        vectors, agreement = normalize(ballot.profiles, axis=0), 1.0
    else:
        values, vectors = spectrum(with_loops(graph), job.k + 1)
        agreement = relative_gap(values, job.k)
    unlabelled = neighbour_predictor(ballot.chains, [X[ballot.rows] for X in views], ballot.signed)
    unlabelled = unlabelled if ballot.keys is None else unlabelled._replace(keys=ballot.keys)
    if job.samples.n > STREAMED:
        # The survey's order is random. A small cluster needs a pivot of its own.
        pivots = np.r_[: min(_PIVOTS, len(ballot.rows)), np.unique(ballot.leading, True)[1]]
        unlabelled = unlabelled._replace(pivots=np.unique(pivots))
    whole = len(np.unique(ballot.rows)) == job.samples.distinct
    seen = whole or len(job.samples.places) <= constants.SURVEY
    outcome = Outcome(
        None,
        label=(lambda _: by_size(ballot.leading)) if decided else None,
        view_weights=ballot.view_weights,
        predictor=lambda labels: unlabelled._replace(labels=labels),
        notes={
            "path": "dense" if seen and path != "sparse" else "sparse",
            "candidates": dict(sorted(ballot.shares.items(), key=lambda item: -item[1])),
            "eigengaps": {"template": agreement},
        },
        embeddings=[ballot.profiles],
        rows=ballot.rows,
        loops=True,
        disputed=agreement < constants.CLEAR_AGREEMENT,
        ballots=None if whole else unlabelled.ballots(views),
    )
    vectors, everyone = vectors[:, : job.k], np.ones((1, len(ballot.rows)))
    distances = edge_distances(graph, vectors)
    return Anchors(graph, [graph.data], everyone, np.ones(1), vectors, distances, outcome)
