"""Operators as a user would write them."""

from typing import Any

import warpfold as wf

plus = wf.operator(identity=0, commutative=True)(lambda left, right: left + right)
ordered_plus = wf.operator(identity=0)(lambda left, right: left + right)


@wf.operator(identity=(1.0, 0.0))
def affine(left: Any, right: Any) -> Any:
    return left[0] * right[0], right[0] * left[1] + right[1]
