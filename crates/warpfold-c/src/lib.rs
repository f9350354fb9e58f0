//! The C interface: hands raw pointers and ids to the type-erased layer. `include/warpfold.h` is made of it.

// The header states once what every function counts on.
#![allow(non_camel_case_types, clippy::missing_safety_doc, clippy::too_many_arguments)]

mod arrays;
mod compact;
mod group;
mod histogram;
mod ids;
mod library;
mod queue;
mod reduce;
mod scan;
mod search;
mod select;
mod sort;
mod spmv;
mod status;
