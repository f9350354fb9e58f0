//! Everything that this module takes from the Python package. Each function is called only to convert an argument that
//! is not in its usual form, to run a user's function, or to make a call for XLA.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

pub type Any<'py> = Bound<'py, PyAny>;

macro_rules! imports {
    ($($module:literal: $($function:ident = $name:literal),+;)*) => {$($(
        pub fn $function(py: Python<'_>) -> PyResult<&Any<'_>> {
            static FOUND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
            FOUND.import(py, $module, $name)
        }
    )+)*};
}

imports! {
    "warpfold._call": axis_index = "axis_index", axis_list = "axis_list", code_of_dtype = "code_of_dtype",
        range_ends = "range_ends", scan_axis = "scan_axis";
    "warpfold._call.fold": widened = "widened";
    "warpfold._call.lifetimes": allocation_streams = "ALLOCATION_STREAMS", keep_until_read = "keep_until_read";
    "warpfold._integrations._jax.calls": execute_for_xla = "execute";
    "warpfold._libraries": library_of = "library_of";
    "warpfold._libraries._base": number = "number", numpy_dtype = "numpy_dtype";
    "warpfold._operators": check_op = "check_op", members_of = "members_of", operator_class = "Operator";
    "warpfold._operators.trace": trace_map = "trace_map", trace_multiplication = "trace_multiplication";
    "warpfold._segments": segments_class = "Segments";
}
