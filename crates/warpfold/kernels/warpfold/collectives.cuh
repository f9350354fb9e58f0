// Warp and block collectives for your own CUDA and HIP kernels, in C++17: `warpfold::Warp` and `warpfold::Block`.
//
// A value may be of any trivially copyable type, and an operator any callable of two that is associative. A result's
// operands keep the order of their threads, and their grouping is the same in every run.
//
// Only the namespace `warpfold` is public. `wf` and the macros `WF_*` may change.
#pragma once
#include "warpfold/block_collectives.cuh"
#include "warpfold/warp_collectives.cuh"
