//! A Rust client that loads PTX through cudarc, and times a kernel with events.
//!
//!     cargo build --manifest-path examples/cudarc/Cargo.toml
//!     warpsim run -- examples/cudarc/target/debug/cudarc-example

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

const SQUARE: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry square(.param .u64 values) {
    .reg .u32 %i, %block, %size, %value;
    .reg .u64 %at;
    ld.param.u64 %at, [values];
    mov.u32 %i, %tid.x;
    mov.u32 %block, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mad.lo.u32 %i, %block, %size, %i;
    mad.wide.u32 %at, %i, 4, %at;
    ld.u32 %value, [%at];
    mul.lo.u32 %value, %value, %value;
    st.u32 [%at], %value;
    ret;
}";

fn main() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    let square = context.load_module(Ptx::from_src(SQUARE))?.load_function("square")?;
    let stream = context.new_stream()?;
    let numbers: Vec<u32> = (0..4096).collect();
    let mut values = stream.clone_htod(&numbers)?;

    let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
    // SAFETY: the kernel takes one pointer, and each thread has an element.
    unsafe { stream.launch_builder(&square).arg(&mut values).launch(LaunchConfig::for_num_elems(4096)) }?;
    let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;

    assert!(stream.clone_dtoh(&values)?.into_iter().eq(numbers.iter().map(|number| number * number)));
    println!("squares ok");
    eprintln!("{} took {} ms", context.name()?, start.elapsed_ms(&end)?);
    Ok(())
}
