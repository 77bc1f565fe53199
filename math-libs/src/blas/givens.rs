//! Plane rotations, plain and modified. Their few coefficients pass through the host, so with scalars in device
//! memory these routines wait for the stream.

use super::call::{Api, Call};
use super::kernels::Elementwise;
use crate::Result;
use crate::arguments::HostPointer;

fn read(call: &Call, pointer: HostPointer, index: usize) -> Result<f64> {
    let (bytes, mut bits) = (call.ty.bytes() as usize, 0u64);
    let place = pointer.offset(index * bytes);
    if call.on_device {
        call.device.copy(&raw mut bits as u64, place.address(), bytes as u64)?;
    } else {
        bits = place.read(bytes) as u64;
    }
    Ok(call.ty.decode(bits))
}

fn write(call: &Call, pointer: HostPointer, index: usize, value: f64) -> Result {
    let (bytes, bits) = (call.ty.bytes() as usize, call.ty.encode(value));
    let place = pointer.offset(index * bytes);
    if call.on_device {
        return call.device.copy(place.address(), &raw const bits as u64, bytes as u64);
    }
    place.write(bits, bytes);
    Ok(())
}

/// `coefficients` reads the last arguments, and gives the matrix row by row, or nothing for the identity.
fn rotate(call: &mut Call, coefficients: impl FnOnce(&mut Call) -> Result<Option<[f64; 4]>>) -> Result {
    let n = call.int();
    let vectors = [call.vector(n), call.vector(n)];
    let Some(matrix) = coefficients(call)? else { return Ok(()) };
    Elementwise::Rotate(matrix.map(|value| call.constant(value)), vectors).run(call.device, n, 1)
}

pub(super) fn rot(call: &mut Call) -> Result {
    let number = |call: &mut Call| match call.api {
        Api::Legacy => Ok(call.ty.decode(call.arguments.float())),
        _ => call.arguments.host().and_then(|pointer| read(call, pointer, 0)),
    };
    rotate(call, |call| {
        let (cosine, sine) = (number(call)?, number(call)?);
        Ok(Some([cosine, sine, -sine, cosine]))
    })
}

/// The values of a modified rotation's flag, which say which entries of its matrix are implied.
const IDENTITY: f64 = -2.0;
const GENERAL: f64 = -1.0;
const UNIT_DIAGONAL: f64 = 0.0;
const UNIT_ANTIDIAGONAL: f64 = 1.0;

pub(super) fn rotm(call: &mut Call) -> Result {
    rotate(call, |call| {
        let parameters = call.arguments.host()?;
        let entry = |index| read(call, parameters, index);
        Ok(match entry(0)? {
            IDENTITY => None,
            UNIT_DIAGONAL => Some([1.0, entry(3)?, entry(2)?, 1.0]),
            UNIT_ANTIDIAGONAL => Some([entry(1)?, 1.0, -1.0, entry(4)?]),
            _ => Some([entry(1)?, entry(3)?, entry(2)?, entry(4)?]),
        })
    })
}

pub(super) fn rotg(call: &mut Call) -> Result {
    let pointers = [call.arguments.host()?, call.arguments.host()?, call.arguments.host()?, call.arguments.host()?];
    let (a, b) = (read(call, pointers[0], 0)?, read(call, pointers[1], 0)?);
    let a_leads = a.abs() > b.abs();
    let radius = a.hypot(b).copysign(if a_leads { a } else { b });
    let (cosine, sine) = if radius == 0.0 { (1.0, 0.0) } else { (a / radius, b / radius) };
    // One number from which both can be recovered.
    let encoded = if a_leads || radius == 0.0 {
        sine
    } else if cosine == 0.0 {
        1.0
    } else {
        cosine.recip()
    };
    pointers
        .into_iter()
        .zip([radius, encoded, cosine, sine])
        .try_for_each(|(pointer, value)| write(call, pointer, 0, value))
}

pub(super) fn rotmg(call: &mut Call) -> Result {
    let pointers = [call.arguments.host()?, call.arguments.host()?, call.arguments.host()?, call.arguments.host()?];
    let parameters = call.arguments.host()?;
    let [d1, d2, x, y] = pointers.map(|pointer| read(call, pointer, 0));
    let (flag, rows, results) = modified_rotation([d1?, d2?], x?, y?);
    write(call, parameters, 0, flag)?;
    for (index, row, column) in [(1, 0, 0), (2, 1, 0), (3, 0, 1), (4, 1, 1)] {
        if flag == GENERAL || flag == if row == column { UNIT_ANTIDIAGONAL } else { UNIT_DIAGONAL } {
            write(call, parameters, index, rows[row][column])?;
        }
    }
    pointers.into_iter().zip(results).try_for_each(|(pointer, value)| write(call, pointer, 0, value))
}

/// The flag and the matrix that zero `y` under two weights, and the new weights and `x`.
fn modified_rotation([d1, d2]: [f64; 2], x: f64, y: f64) -> (f64, [[f64; 2]; 2], [f64; 3]) {
    let (p1, p2) = (d1 * x, d2 * y);
    let impossible = (GENERAL, [[0.0; 2]; 2], [0.0; 3]);
    let (mut flag, mut rows, mut results) = if d1 < 0.0 {
        return impossible;
    } else if p2 == 0.0 {
        return (IDENTITY, [[0.0; 2]; 2], [d1, d2, x]);
    } else if (p1 * x).abs() > (p2 * y).abs() {
        let growth = 1.0 + p2 / p1 * (y / x);
        (UNIT_DIAGONAL, [[1.0, p2 / p1], [-y / x, 1.0]], [d1 / growth, d2 / growth, x * growth])
    } else if p2 * y < 0.0 {
        return impossible;
    } else {
        let growth = 1.0 + p1 / p2 * (x / y);
        (UNIT_ANTIDIAGONAL, [[p1 / p2, 1.0], [-1.0, x / y]], [d2 / growth, d1 / growth, y * growth])
    };
    // The weights are kept within this factor, squared, of 1.
    const STEP: f64 = 4096.0;
    for (index, row) in rows.iter_mut().enumerate() {
        while results[index].is_normal() && results[index].abs().max(results[index].abs().recip()) >= STEP * STEP {
            let factor = if results[index].abs() > 1.0 { STEP } else { STEP.recip() };
            (flag, *row) = (GENERAL, row.map(|entry| entry * factor));
            results[index] /= factor * factor;
            results[2] *= if index == 0 { factor } else { 1.0 };
        }
    }
    (flag, rows, results)
}
