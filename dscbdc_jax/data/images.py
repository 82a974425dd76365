"""A folder of images, brought to one size and to values from 0 to 1."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dscbdc_jax.data.sources import ReadOptions, Source, check_bytes

MAX_PIXELS = 150_000_000
# Pillow knows more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "AVIF")
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


def _describe(path: Path) -> tuple[int, int, bool] | str:
    """Return an image's upright height and width and whether it may have colour, or why not."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                return f"over {MAX_PIXELS:,} pixels"
            # Asking a PNG for its EXIF data decodes it, unless the data came before the pixels.
            tagged = image.format != "PNG" or "exif" in image.info
            turned = tagged and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            colour = Image.getmodebase(image.mode) != "L"
            return (width, height, colour) if turned else (height, width, colour)
    except Image.DecompressionBombError:
        return f"over {MAX_PIXELS:,} pixels"
    except _UNREADABLE:
        return "not an image"


def _load(path: Path, out: np.ndarray) -> str | None:
    """Decode an image into `out`, or return why not."""
    height, width, channels = out.shape
    try:
        with Image.open(path, formats=_FORMATS) as file:
            file.draft(None, (2 * max(height, width),) * 2)
            image = ImageOps.exif_transpose(file)
        if image.mode[0] in "IF":
            # Converting these to 8 bits would clip them to white.
            image = Image.fromarray(np.asarray(image, "f4") / (1 if image.mode == "F" else 65535))
            full = 1
        else:
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            image, full = image.convert("RGB" if channels == 3 else "L"), 255
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), "f4")
    except _UNREADABLE:
        return "damaged"
    out[:] = pixels.reshape(height, width, -1) / full
    return None if np.isfinite(out).all() else "not finite"


def read_images(folder: Path, options: ReadOptions) -> Source:
    """Read all images in and below a folder. Ids are their paths within it."""
    files = {f.relative_to(folder).as_posix(): f for f in sorted(folder.rglob("*")) if f.is_file()}
    skipped = {name: "hidden" for name in files if "/." in f"/{name}"}
    with warnings.catch_warnings(), ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        facts = {name: _describe(file) for name, file in files.items() if name not in skipped}
        skipped |= {name: fact for name, fact in facts.items() if isinstance(fact, str)}
        ids = [name for name in files if name not in skipped]
        if not ids:
            raise ValueError("it holds no readable image")
        sizes = np.array([facts[name] for name in ids])
        sides = np.median(sizes[:, :2], axis=0)
        sides = np.maximum(np.round(sides * min(1, options.image_side / np.sqrt(sides.prod()))), 1)
        shape = options.image_shape or (*map(int, sides), 3 if sizes[:, 2].any() else 1)
        check_bytes(folder, 4 * len(ids) * np.prod(shape, dtype=float))
        X = np.zeros((len(ids), *shape), np.float32)
        failures = list(pool.map(_load, (files[name] for name in ids), X))
    skipped |= {name: why for name, why in zip(ids, failures, strict=True) if why}
    if all(failures):
        raise ValueError("it holds no readable image")
    X = X[[not why for why in failures]] if any(failures) else X
    if not options.image_shape and np.all(X[..., :1] == X):
        X = X[..., :1].copy()
    notes = [f"skipped '{name}': {why}" for name, why in sorted(skipped.items())]
    if resized := int(np.sum(np.any(sizes[:, :2] != shape[:2], axis=1))):
        notes.insert(0, f"resized {resized:,} images to {shape[0]} x {shape[1]}")
    return Source(
        folder.resolve().name, X, [name for name in ids if name not in skipped], notes=tuple(notes)
    )
