"""The default encoders, which are useful before any training."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

_DIRECTIONS = 8


def unit_rows(F: Array) -> Array:
    """Scale rows to unit length, leaving zero rows zero and gradients finite."""
    return F * lax.rsqrt(jnp.sum(F**2, axis=1, keepdims=True) + 1e-24)


def edge_filters() -> np.ndarray:
    """Return (3, 3, 8) central differences along eight directions."""
    angles = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    filters = np.zeros((3, 3, _DIRECTIONS), np.float32)
    filters[1, 2], filters[1, 0] = np.cos(angles), -np.cos(angles)
    filters[2, 1], filters[0, 1] = np.sin(angles), -np.sin(angles)
    return filters


def _pooling(size: int, pool: int) -> np.ndarray:
    """Return the Gaussian windows that shrink one axis by `pool`."""
    cells = -(-size // pool)
    centres = (np.arange(cells) + 0.5) * size / cells - 0.5
    windows = np.exp(-0.5 * ((np.arange(size) - centres[:, None]) / (0.45 * pool)) ** 2)
    return (windows / windows.sum(axis=1, keepdims=True)).astype(np.float32)


def _pooled(x: Array, pool: int) -> Array:
    """Pool the first two axes."""
    for _ in range(2):  # Each product moves the pooled axis to the front.
        x = jnp.tensordot(_pooling(x.shape[1], pool), x, (1, 1), precision="highest")
    return x


def _responses(x: Array, filters: Array | np.ndarray) -> Array:
    """Filter (h, w, c, n) images into rectified, sharply tuned (h, w, filters, n) maps."""
    h, w = x.shape[:2]
    x = jnp.pad(x, ((1, 1), (1, 1), (0, 0), (0, 0)), mode="edge")[:, :, :, None, :]
    taps = (
        x[i : i + h, j : j + w] * filters[i, j].reshape(1, 1, 1, -1, 1)
        for i in range(3)
        for j in range(3)
    )
    y = sum(taps, jnp.zeros((), x.dtype))
    energy = jnp.mean(y**2, axis=3, keepdims=True) + 1e-12
    return jnp.sum(nn.relu(y) * (y**2 / energy) * jnp.abs(y) * lax.rsqrt(energy), axis=2)


def _normalised(y: Array, power: float) -> Array:
    """Divide (h, w, maps, n) maps by a power of their local contrast."""
    contrast = jnp.sqrt(jnp.sum(y**2, axis=2, keepdims=True) + 1e-18)
    return y / (contrast + 0.1 * contrast.mean(axis=(0, 1), keepdims=True)) ** power


class FilterEncoder(nn.Module):
    """Map (n, h, w, c) images to unit-length codes of pooled, contrast-normalised edges.

    Attributes:
        pool: The pooling factor.
        normalisation: The power of the local contrast to divide by.
    """

    pool: int
    normalisation: float

    @nn.compact
    def __call__(self, X: Array) -> Array:
        maps = _responses(X.transpose(1, 2, 3, 0), self.param("filters", lambda _: edge_filters()))
        y = _normalised(_pooled(maps, self.pool), self.normalisation)
        return unit_rows(y.reshape(-1, len(X)).T)


class Straightener(nn.Module):
    """Centre each (h, w, c) image on its ink, and shear away its slant.

    Ink is what differs from the mean of the border, so the background may have any shade.
    """

    @nn.compact
    def __call__(self, X: Array) -> Array:
        return jax.vmap(_straightened)(X)


def _straightened(image: Array) -> Array:
    h, w, _ = image.shape
    i, j = np.mgrid[:h, :w].astype(np.float32)
    border = jnp.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]).mean(axis=0)
    ink = jnp.abs(image - border[None, None]).sum(axis=2) + 1e-12
    ink /= ink.sum()
    row, column = jnp.sum(ink * i), jnp.sum(ink * j)
    slant = jnp.sum(ink * (i - row) * (j - column)) / (jnp.sum(ink * (i - row) ** 2) + 0.1)
    down, across = i - (h - 1) / 2, j - (w - 1) / 2
    source = [row + down, column + across + slant * down]
    return jax.vmap(lambda plane: map_coordinates(plane, source, 1, "nearest"), 2, 2)(image)


class GainEncoder(nn.Module):
    """Weigh the columns of a table, starting evenly, and scale rows to unit length."""

    @nn.compact
    def __call__(self, X: Array) -> Array:
        return unit_rows(X * self.param("gains", nn.initializers.ones, X.shape[1:])[None, :])
