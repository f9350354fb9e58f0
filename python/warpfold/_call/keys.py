"""Tells a caller what is wrong with the keys of a grouping."""

from typing import Any

import numpy as np

from .._libraries import NUMPY, library_of
from . import Sizing, members_of


def distinct(route: Any, keys: Any, extras: tuple[bool, ...], sizing: Sizing, name: str = "x") -> Any:
    """Calls the `unique` of a route. Errors about nulls call the keys `name`."""
    try:
        return route.unique(keys, extras, sizing)
    except TypeError:
        if any(map(_holds_text, members_of(keys))):
            raise TypeError("strings cannot be keys: factorise them first, as pandas.factorize does") from None
        raise
    except ValueError:
        # The route calls its argument x, so the columns are read again under their own name.
        for at, member in enumerate(members_of(keys)):
            if library_of(member) is NUMPY:
                _refuse_nulls(member, f"{name}[{at}]" if at else name)
        raise


def _refuse_nulls(column: Any, name: str) -> None:
    try:
        NUMPY.read(column, name)
    except ValueError as error:
        raise error from None
    except TypeError:
        pass  # Times and Dask's arrays may be keys, though this adapter does not read them.


def _holds_text(given: Any) -> bool:
    if library_of(given) is not NUMPY or hasattr(given, "dask"):
        return False
    items = np.asarray(given)
    is_text = items.dtype == object and any(isinstance(it, (str, bytes)) for it in items.flat)
    return is_text or items.dtype.kind in "SUT"
