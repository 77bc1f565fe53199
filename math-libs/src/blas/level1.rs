//! Vector routines. As in the reference BLAS, a length below 1 is no error, and leaves nothing to do.

use super::call::{Api, Call};
use super::kernels::{Elementwise, Reduction};
use super::matrix::Matrix;
use crate::{Result, driver};

pub(super) fn axpy(call: &mut Call) -> Result {
    let n = call.int();
    let (alpha, x, y) = (call.scalar()?, call.vector(n), call.vector(n));
    Elementwise::Sum([alpha, call.constant(1.0)], [x, y, y]).run(call.device, n, 1)
}

pub(super) fn scal(call: &mut Call) -> Result {
    let n = call.int();
    let (alpha, x) = (call.scalar()?, call.vector(n));
    Elementwise::Scale(alpha, x).run(call.device, forwards(x, n), 1)
}

/// Routines of one vector take one whose increment is not positive for empty.
fn forwards(x: Matrix, length: i64) -> i64 {
    if x.strides[0] > 0 { length } else { 0 }
}

/// `copy` and `swap`.
pub(super) fn transfer(call: &mut Call, swaps: bool) -> Result {
    let n = call.int();
    let (from, to) = (call.vector(n), call.vector(n));
    (if swaps { Elementwise::Swap([from, to]) } else { Elementwise::Copy { from, to } }).run(call.device, n, 1)
}

pub(super) fn dot(call: &mut Call) -> Result {
    let n = call.int();
    let (x, y) = (call.vector(n), call.vector(n));
    reduce(call, Reduction::Dot(y), x, n)
}

pub(super) fn measure(call: &mut Call, reduction: Reduction) -> Result {
    let n = call.int();
    let x = call.vector(n);
    reduce(call, reduction, x, forwards(x, n))
}

pub(super) fn position(call: &mut Call, of_greatest: bool) -> Result {
    measure(call, Reduction::Position { of_greatest, bytes: if call.api == Api::Int64 { 8 } else { 4 } })
}

/// Delivers a result as the interface and the pointer mode ask. That of an empty vector is 0.
fn reduce(call: &mut Call, reduction: Reduction, x: Matrix, length: i64) -> Result {
    let bytes = if let Reduction::Position { bytes, .. } = reduction { bytes } else { call.ty.bytes() as usize };
    let destination = (call.api != Api::Legacy).then(|| call.arguments.host()).transpose()?;
    match destination {
        Some(result) if call.on_device && length > 0 => return reduction.run(call.device, x, length, result.address()),
        Some(result) if call.on_device => return driver::clear(result.address(), 0, bytes as u64, call.device.stream),
        _ => {}
    }
    let mut value = 0u64;
    if length > 0 {
        call.device.with_scratch(8, |device, result| {
            reduction.run(device, x, length, result)?;
            device.copy(&raw mut value as u64, result, bytes as u64)
        })?;
    }
    match destination {
        Some(result) => result.write(value, bytes),
        None => call.returned = value,
    }
    Ok(())
}
