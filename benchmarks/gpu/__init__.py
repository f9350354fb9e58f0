"""The GPU's rows. CuPy holds the data, and every contestant works on the same buffers and the default stream."""

from typing import Any


def card_name(cupy: Any) -> str:
    return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())
