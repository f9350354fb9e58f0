"""Records what a user's function does while JAX traces, since the native call is made anew in each run.

A run replays the record, so it sees the values that the function had captured then, as any jitted code does. Functions
that do the same have equal records, and so share a compiled program.
"""

from collections.abc import Callable
from typing import Any

from ..._operators.trace import Traced


def _moved(value: Any, source: Any, target: Any) -> Any:
    """Gives each traced value of the tracer `source` in `value` to the tracer `target`."""
    if isinstance(value, (tuple, list)):
        return tuple(_moved(it, source, target) for it in value)
    return Traced(target, value._handle) if isinstance(value, Traced) and value._tracer is source else value


class _Recorder:
    """Stands for a native tracer, and notes each use of it."""

    def __init__(self, tracer: Any) -> None:
        self.tracer = tracer
        self.steps: list[tuple[str, tuple[Any, ...]]] = []

    def apply(self, *arguments: Any) -> Any:
        self.steps.append(("apply", arguments))
        return self.tracer.apply(*arguments)

    def cast(self, *arguments: Any) -> Any:
        self.steps.append(("cast", arguments))
        return self.tracer.cast(*arguments)


class Tape:
    """A map, a condition or a multiplication. All its calls must be on items of the same types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function: Any = function
        self._recorder = _Recorder(None)
        self._results: Any = None
        # An error names the function and its line.
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.__code__ = getattr(function, "__code__", None)

    def __call__(self, *arguments: Any) -> Any:
        tracer = arguments[0]._tracer
        if self._function is None:
            for method, own in self._recorder.steps:
                getattr(tracer, method)(*own)
        else:
            recorder = _Recorder(tracer)
            results = self._function(*_moved(arguments, tracer, recorder))
            self._function, self._recorder, self._results = None, recorder, _moved(results, None, None)
        return _moved(self._results, self._recorder, tracer)

    def __repr__(self) -> str:
        return f"Tape({self._recorder.steps}, {_text(self._results)})"


def _text(results: Any) -> Any:
    if isinstance(results, tuple):
        return [_text(it) for it in results]
    return results._handle if isinstance(results, Traced) else repr(results)
