"""Flax encoders and decoders, with no losses or loops."""
