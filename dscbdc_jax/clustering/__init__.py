"""From coefficients to affinities, labels and scores."""
