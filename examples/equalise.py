"""Equalises an image channel by channel, on the best device present, and checks the result against NumPy."""

import argparse
import importlib.util
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import warpfold as wf


def equalise(xp: Any, colours: Any) -> Any:
    """Gives each level of `[height, width, channels]` its rank among those of its channel."""
    top = np.iinfo(colours.dtype).max
    below = wf.cumsum(wf.bincount(colours, length=top + 1, axis=(0, 1)), axis=1)
    levels = (below * top // below[:, -1:]).astype(colours.dtype)
    return levels[xp.arange(colours.shape[2]), colours]


def equalise_in_numpy(channel: NDArray[Any]) -> Any:
    top = np.iinfo(channel.dtype).max
    counts, _ = np.histogram(channel, top + 1, (0, top + 1))
    return (np.cumsum(counts) * top // channel.size).astype(channel.dtype)[channel]


def read(path: Path) -> NDArray[Any]:
    if path.suffix == ".npy":
        return np.asarray(np.load(path))
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I" or image.mode.startswith("I;16"):
        levels = np.array(image)
        return levels.astype("u2") if (levels.astype("u2") == levels).all() else levels
    plain = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.array(image if image.mode == "F" else image.convert(plain + "A" * image.has_transparency_data))


def write(image: NDArray[Any], path: Path) -> None:
    """Encodes it first, so that a format that cannot hold it leaves the file as it was."""
    encoded = io.BytesIO()
    encoded.name = path.name
    if path.suffix == ".npy":
        np.save(encoded, image)
    else:
        Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image).save(encoded)
    path.write_bytes(encoded.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a picture, or a .npy of [height, width] or [height, width, channels]")
    parser.add_argument("result", type=Path, nargs="?", help="where to save it, as a picture or a .npy")
    options = parser.parse_args()
    try:
        image = read(options.image)
    except (OSError, ValueError, EOFError) as error:
        parser.error(f"cannot read {options.image}: {error}")
    if image.dtype.name not in ("uint8", "uint16") or image.ndim not in (2, 3) or not image.size:
        parser.error(f"the image must have rows of 8- or 16-bit pixels, but it is {image.dtype} {image.shape}")

    image = image.astype(image.dtype.name)
    channels = np.atleast_3d(image)
    # Transparency is not a colour.
    colours = channels[..., :-1] if channels.shape[2] in (2, 4) else channels
    expected = np.dstack([equalise_in_numpy(channel) for channel in np.moveaxis(colours, 2, 0)])
    device = wf.devices()[0] if importlib.util.find_spec("cupy") else "cpu"
    xp = np if device == "cpu" else importlib.import_module("cupy")
    found = equalise(xp, xp.asarray(colours))
    colours[...] = found if xp is np else found.get()
    if not np.array_equal(colours, expected):
        raise SystemExit("The result differs from NumPy's.")
    print(f"Equalised {colours.shape[2]} channels of {image.shape[1]} x {image.shape[0]} on {device}, as NumPy does.")

    try:
        if options.result:
            write(image, options.result)
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"cannot write {options.result}: {error}")


if __name__ == "__main__":
    main()
