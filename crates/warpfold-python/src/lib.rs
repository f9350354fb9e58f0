//! `warpfold._native`: reads the arguments of a Python call, and hands them to the type-erased layer. `_native.pyi`
//! describes it.

mod arrays;
mod call;
mod compact;
mod convert;
mod exit;
mod fold;
mod gradients;
mod group;
mod histogram;
mod lender;
mod order;
mod package;
mod reduce;
mod results;
mod scan;
mod segments;
mod sizing;
mod spmv;
mod trace;
mod xla;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use pyo3::types::IntoPyDict;
    use warpfold::erased::{self, Builtin, DType};

    #[pymodule_export]
    use crate::arrays::dlpack::{awaited_stream, describe_capsule};
    #[pymodule_export]
    use crate::arrays::numpy::address_of;
    #[pymodule_export]
    use crate::arrays::torch::{are_tensors, install_torch};
    #[pymodule_export]
    use crate::arrays::xla::{Buffer, abstract_buffers};
    #[pymodule_export]
    use crate::arrays::{are_plain, cupy::install_cupy};
    #[pymodule_export]
    use crate::compact::{compress, flatnonzero, partition_by, repeat, run_lengths, segment_compress};
    #[pymodule_export]
    use crate::convert::DeviceError;
    use crate::convert::{FIRST_HIP, device, queue, raise};
    #[pymodule_export]
    use crate::gradients::{broadcast, pair_dots, recurrence_gradient, recurrence_type, result_type, take};
    #[pymodule_export]
    use crate::group::{group, numbers, reduce_by_id, unique};
    #[pymodule_export]
    use crate::histogram::{bincount, histogram, histogram_scratch_size, histogramdd};
    #[pymodule_export]
    use crate::lender::set_graph_lender;
    #[pymodule_export]
    use crate::order::search::{merge, searchsorted};
    #[pymodule_export]
    use crate::order::select::{quantile, topk};
    #[pymodule_export]
    use crate::order::sort::sort;
    #[pymodule_export]
    use crate::reduce::{join, reduce, reduce_by_key, scratch_size, segment_reduce};
    #[pymodule_export]
    use crate::scan::{linear_recurrence, rolling, scan, scan_scratch_size, segment_scan, softmax};
    #[pymodule_export]
    use crate::segments::{check_segments, make_segments};
    #[pymodule_export]
    use crate::spmv::{check_matrix, from_coo, pack_data, pack_matrix, prepare_matrix, spmv, transpose};
    #[pymodule_export]
    use crate::trace::{Expression, Operator, Tracer};
    #[pymodule_export]
    use crate::xla::xla_handler;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::exit::register_handlers(module.py())?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("FIRST_HIP", FIRST_HIP)?;
        let rows = Builtin::ALL.iter().map(|builtin| builtin.row());
        let rows = rows.map(|row| (row.name, (format!("{:?}", row.gives).to_lowercase(), row.options)));
        module.add("OPERATORS", rows.into_py_dict(module.py())?)?;
        module.add("DTYPES", DType::ALL.map(DType::name))
    }

    #[pyfunction]
    fn add_nvrtc_folder(folder: PathBuf) {
        erased::add_search_folder(folder);
    }

    #[pyfunction]
    fn is_capturing(code: i32, stream: usize) -> PyResult<bool> {
        queue(device(code), stream)?.is_capturing().map_err(raise)
    }

    #[pyfunction]
    fn synchronize(py: Python, code: i32, stream: usize) -> PyResult<()> {
        let queue = queue(device(code), stream)?;
        py.detach(|| queue.synchronize()).map_err(raise)
    }

    #[pyfunction]
    fn devices(py: Python) -> Vec<String> {
        py.detach(warpfold::devices).iter().map(ToString::to_string).collect()
    }

    #[pyfunction]
    fn describe_devices(py: Python) -> String {
        py.detach(warpfold::describe_devices)
    }

    #[pyfunction]
    fn set_num_threads(threads: usize) -> PyResult<()> {
        warpfold::set_num_threads(threads).map_err(raise)
    }
}
