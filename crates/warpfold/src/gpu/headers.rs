//! The kernels' text.

use super::driver::Header;

macro_rules! headers {
    ($($name:literal),*) => {
        &[$((concat!("warpfold/", $name, ".cuh"), include_str!(concat!("../../kernels/warpfold/", $name, ".cuh")))),*]
    };
}

pub const HEADERS: &[Header] = headers![
    "platform",
    "numbers",
    "runs",
    "scaled",
    "operators",
    "statistics",
    "exact_moments",
    "reproducible",
    "lanewise",
    "arrays",
    "picked",
    "weights",
    "functions",
    "mapped",
    "compound",
    "spread",
    "take",
    "join",
    "dots",
    "warp",
    "block",
    "reduce",
    "outlet",
    "reduce_slabs",
    "reduce_rows",
    "reduce_columns",
    "search",
    "segment_plan",
    "segment_spans",
    "ended",
    "segment_reduce",
    "segment_lanes",
    "segment_columns",
    "carries",
    "range_reduce",
    "survey",
    "sort",
    "ledger",
    "keys",
    "key_reduce",
    "scan_heads",
    "scan",
    "edges",
    "bins",
    "tallies",
    "histogram",
    "histogram_finish"
];

/// The text of the warp and block collectives, for your own CUDA and HIP kernels: each header's name, as `#include`
/// spells it, and its contents. Hand them to NVRTC or hipRTC, or write them out from a build script, and include
/// `warpfold/collectives.cuh`.
///
/// ```
/// let headers = warpfold::collective_headers();
/// assert!(headers.iter().any(|(name, _text)| *name == "warpfold/collectives.cuh"));
/// ```
pub fn collective_headers() -> &'static [(&'static str, &'static str)] {
    headers![
        "platform",
        "numbers",
        "platform_halves",
        "functors",
        "warp",
        "warp_collectives",
        "block_room",
        "block_collectives",
        "collectives"
    ]
}
