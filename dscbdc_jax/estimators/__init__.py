"""scikit-learn classes: they validate, call a pipeline and expose its results."""
