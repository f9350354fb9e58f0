//! Centres each segment on its mean, in memory that cudarc owns. warpfold finds the means, and a kernel that cudarc
//! launches subtracts them. It needs an NVIDIA card, and an NVRTC that the system's loader can find.

use std::error::Error;

use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use warpfold::{Buffer, Context, Device, Max, Mean, Segments};

const KERNEL: &str = r#"
extern "C" __global__ void centre(const float* x, const long long* ids, const float* means, float* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = x[i] - means[ids[i]];
}"#;

fn main() -> Result<(), Box<dyn Error>> {
    // cudarc panics if there is no driver, so ask warpfold first.
    if !warpfold::devices().contains(&Device::Cuda(0)) {
        eprint!("{}", warpfold::describe_devices());
        return Err("this example needs an NVIDIA card".into());
    }

    let card = CudaContext::new(0)?;
    let stream = card.new_stream()?;
    let centre = card.load_module(cudarc::nvrtc::compile_ptx(KERNEL)?)?.load_function("centre")?;
    let delays = stream.clone_htod(&[5.0f32, 7.0, 3.0, 8.0, 4.0])?;
    let mut centred = stream.alloc_zeros::<f32>(delays.len())?;

    // SAFETY: the stream is of the primary context of card 0, and is dropped after the context and its buffers.
    let context = unsafe { Context::from_stream(Device::Cuda(0), stream.cu_stream().cast())? };
    let aircraft = Segments::from_offsets(&context, &[0, 2, 5])?;

    let means = {
        let (address, _guard) = delays.device_ptr(&stream);
        // SAFETY: `delays` holds that many floats, is only read, and is used and freed on this stream alone.
        let items = unsafe { Buffer::from_raw_parts(&context, address as *mut f32, delays.len())? };
        context.segment_reduce(&items, &aircraft, Mean)?
    };

    let ids = aircraft.ids(&context)?;
    let (ids_address, means_address, count) = (ids.as_ptr() as u64, means.as_ptr() as u64, delays.len() as i32);
    let mut launch = stream.launch_builder(&centre);
    launch.arg(&delays).arg(&ids_address).arg(&means_address).arg(&mut centred).arg(&count);
    // SAFETY: the arguments are those of the kernel, and warpfold frees its buffers in the order of this stream.
    unsafe { launch.launch(LaunchConfig::for_num_elems(count as u32))? };

    let worst = {
        let (address, _guard) = centred.device_ptr(&stream);
        // SAFETY: `centred` holds that many floats, and its kernel was queued earlier on this stream.
        let items = unsafe { Buffer::from_raw_parts(&context, address as *mut f32, centred.len())? };
        context.segment_reduce(&items, &aircraft, Max)?
    };

    assert_eq!(worst.to_vec()?, [1.0, 3.0]);
    assert_eq!(stream.clone_dtoh(&centred)?, [-1.0, 1.0, -2.0, 3.0, -1.0]);
    println!("cudarc's kernel and warpfold's calls gave the expected answers.");
    Ok(())
}
