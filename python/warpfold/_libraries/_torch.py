"""PyTorch's tensors, on the CPU or a GPU.

This adapter reads and writes a tensor's memory directly, where PyTorch cannot see it. So it refuses whatever depends on
PyTorch seeing each operation: gradients, tracers, fake tensors and the transforms of `torch.func`. The calls that can
serve those go through the operators of `_integrations._torch`, and arrive here with plain tensors.

From PyTorch 2.10 on, the native module reads the usual tensors by itself, and only the others come here.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from operator import methodcaller
from types import SimpleNamespace
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

from .. import _native
from .._integrations import is_pre_dispatch
from . import _torch_graphs
from ._base import HOST, Library, View, code_of, stream_handle

# PyTorch's build for ROCm calls its GPUs cuda too.
_FIRST_DEVICE_ID = _native.FIRST_HIP if torch.version.hip else 0
# Small calls would pay for looking these up.
_is_tracing, _count_modes = torch._C._is_tracing, torch._C._len_torch_dispatch_stack
_count_function_modes = torch._C._len_torch_function_stack
_MODES = [getattr(torch._C._TorchDispatchModeKey, name) for name in ("PROXY", "FAKE", "FUNCTIONAL")]

_native.set_graph_lender(_torch_graphs.lend)


class PyTorch(Library):
    sums_are_signed = True

    def read(self, array: Any, name: str) -> tuple[Any, View]:
        if type(array) is not Tensor and _is_wrapper(array):
            array = _unwrapped(array, name)
        view = _view(array, name)
        if view is None:
            return self.read(array.clone(), name)
        return array, view

    def write(self, out: Any) -> View:
        _refuse_tracers()
        if type(out) is not Tensor and _is_wrapper(out):
            raise TypeError(f"out is of type {type(out).__name__}, which has no memory of its own: pass a plain tensor")
        view = _view(out, "out")
        if view is None:
            raise ValueError("out is unaligned, or a lazily conjugated or negated view: pass a plain tensor")
        return view

    def allocate(self, like: Any, shape: tuple[int, ...], code: int) -> tuple[Any, int]:
        _refuse_tracers()
        try:
            array = like.new_empty(shape, dtype=_DTYPES[code])
        except RuntimeError as error:
            if isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error):
                raise MemoryError(str(error)) from error
            raise
        if type(array) is not Tensor and _is_wrapper(array):
            raise ValueError(f"a dispatch mode makes the result a {type(array).__name__}, which has no memory to fill")
        return array, array.data_ptr()

    def place(self, host: NDArray[Any], like: Any) -> Any:
        _refuse_tracers()
        return torch.as_tensor(host.copy(), device=like.device)

    def adopt(self, array: Any, like: Any) -> Any:
        return torch.from_dlpack(array)

    def current_stream(self, device_id: int) -> int:
        # The public way makes a Stream object, which takes longer than a small reduction.
        handle: int = 0 if device_id == HOST else torch._C._cuda_getCurrentRawStream(device_id - _FIRST_DEVICE_ID)
        return handle

    def using(self, stream: Any, like: Any) -> AbstractContextManager[Any]:
        if not like.is_cuda:
            return super().using(stream, like)
        if not isinstance(stream, torch.cuda.Stream):
            stream = _stream_of(stream_handle(stream), like.device)
        if stream.device != like.device:
            raise ValueError(f"stream is on {stream.device} but the array is on {like.device}")
        manager: AbstractContextManager[Any] = torch.cuda.stream(stream)
        return manager

    def device_and_stream(self, array: Any) -> tuple[int, int] | None:
        if not array.is_cuda:
            return None
        device_id = _FIRST_DEVICE_ID + array.get_device()
        return device_id, self.current_stream(device_id)

    def record_stream(self, array: Any, stream: int) -> bool:
        current = torch.cuda.current_stream(array.device)
        # The allocator uses the stream when the array is freed, by when an external one may be destroyed.
        is_external = stream != 0 and current.stream_id == stream
        if current.cuda_stream != stream or is_external:
            return False
        with torch._C._DisableTorchDispatch():
            array.record_stream(current)
        return True

    def record_event(self, like: Any, stream: int) -> Callable[[], bool]:
        is_done: Callable[[], bool] = _stream_of(stream, like.device).record_event().query
        return is_done

    def transposed(self, array: Any, axes: list[int]) -> Any:
        return array.permute(axes)

    def check_export(self) -> None:
        """Under a fake mode, even a real tensor exports uninitialised memory."""
        _refuse_tracers()

    def mark_written(self, out: Any) -> None:
        if not out.is_inference():
            torch.autograd.graph.increment_version(out)


_DTYPES = [getattr(torch, name) for name in _native.DTYPES]
# The code of each type, its size, and whether it is complex.
_TRAITS = {dtype: (code, dtype.itemsize, dtype.is_complex) for code, dtype in enumerate(_DTYPES)}

if hasattr(Tensor, "__dlpack_c_exchange_api__"):
    _hooks = SimpleNamespace(
        tensor_types=(Tensor, torch.nn.Parameter),
        dtypes=_DTYPES,
        empty_on_cpu=torch._C._dynamo.guards._empty_strided_cpu,
        empty_on_gpu=torch._C._dynamo.guards._empty_strided_cuda,
        current_gpu=getattr(torch._C, "_cuda_getDevice", None),
        is_grad_enabled=torch.is_grad_enabled,
        is_tracing=_is_tracing,
        are_transforms_active=torch._C._are_functorch_transforms_active,
        forward_ad=forward_ad,
        count_dispatch_modes=_count_modes,
        count_function_modes=_count_function_modes,
        function_mode_at=torch._C._get_function_stack_at,
        device_mode=DeviceContext,
        without_function_modes=torch._C.DisableTorchFunction,
    )
    _native.install_torch(_hooks, Tensor.__dlpack_c_exchange_api__)


def _stream_of(handle: int, device: Any) -> Any:
    return torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)


def refuse_transforms(tensor: Any, name: str) -> None:
    """Refuses `torch.func` and forward-mode tangents, which would take a result for a constant, or fail obscurely."""
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(f"{name} is within a transform of torch.func, which this call cannot follow: make it outside")
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(f"{name} has a forward-mode tangent, for which this call has no formula: pass {name}.detach()")


def _refuse_tracers() -> None:
    """Refuses tracers and fake modes, which would see a result allocated but not filled."""
    if (
        _is_tracing()
        or (_count_modes() and any(torch._C._get_dispatch_mode(it) is not None for it in _MODES))
        or (_count_function_modes() and is_pre_dispatch(torch))
    ):
        raise ValueError(
            "this call is no operator of PyTorch's, so a trace would miss it, and FakeTensorMode cannot run it: "
            "make it outside them, or use torch.compile"
        )


def _is_wrapper(tensor: Any) -> bool:
    """Whether `tensor` is of a subclass that has no memory of its own. `_view` refuses a nested tensor."""
    if type(tensor).__torch_dispatch__ is Tensor.__torch_dispatch__ or tensor.is_nested:
        return False
    try:
        storage = tensor.untyped_storage()
        return bool(storage.device.type == "meta" or (tensor.numel() and not storage.data_ptr()))
    except RuntimeError:
        return True


def _unwrapped(wrapper: Any, name: str) -> Any:
    """Gives the plain tensor that a wrapper stands for. PyTorch Geometric's return it from `view` or `clone`."""
    _refuse_tracers()
    for operator in (methodcaller("view", wrapper.shape), methodcaller("clone")):
        # What a subclass raises for an operator that it lacks is its own choice.
        with suppress(Exception):
            if type(plain := operator(wrapper)) is Tensor and plain.shape == wrapper.shape:
                return plain
    raise TypeError(f"{name} is of type {type(wrapper).__name__}, which has no memory of its own: pass a plain tensor")


def _view(tensor: Any, name: str) -> View | None:
    """Gives the view, or None if the tensor is unaligned or lazily negated or conjugated."""
    if tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a nested one")
    try:
        address, shape, strides = tensor.data_ptr(), tensor.shape, tensor.stride()
    except RuntimeError as error:
        refuse_transforms(tensor, name)
        raise TypeError(f"{name} must be a dense tensor, not one of layout {tensor.layout}") from error
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"{name} is on {tensor.device}, but warpfold runs on cpu and cuda")
    if forward_ad._current_level >= 0:
        refuse_transforms(tensor, name)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, for which this call has no formula. The manual's PyTorch page lists the "
            f"calls, operators and options that have one. To do without, pass {name}.detach()"
        )
    code, size, is_complex = _TRAITS.get(tensor.dtype) or (code_of(tensor.dtype, name), 1, False)
    if address % (size >> is_complex) or tensor.is_neg() or (is_complex and tensor.is_conj()):
        return None
    # A view of a storage that was resized to nothing points just past null.
    if address < 1 << 40 and address == tensor.storage_offset() * size:
        address = 0
    device_id = tensor.get_device()
    return View(address, code, shape, strides, size, device_id if device_id == HOST else _FIRST_DEVICE_ID + device_id)
