//! The approximate instructions. A GPU interpolates in unpublished tables; these results are the rounded exact ones,
//! which lie within the same bounds and agree on special values. `libm` makes them the same on every host.

use std::f64::consts::TAU;

use ptx_frontend::ast::Type;

use super::float::{Format, Packed, Rounding};
use super::{Decoded, Modifiers, double};

pub(super) fn decode(opcode: &str, m: &mut Modifiers) -> Decoded {
    let packed = Packed::take(m)?;
    let format = packed.format;
    let full_range = m.one_of(&["approx", "full"]) == Some("full");
    let ftz = m.flag("ftz");
    let input = move |x: u64| format.value(format.flush(x, ftz));
    let output = move |value: f64| format.round(value, Rounding::Nearest, ftz);

    let function: fn(f64) -> f64 = match opcode {
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsqrt" => |x| x.sqrt().recip(),
        "sin" => |x| libm::sin(angle(x)),
        "cos" => |x| libm::cos(angle(x)),
        "lg2" => libm::log2,
        "ex2" => libm::exp2,
        "tanh" => libm::tanh,
        _ if full_range => return Ok(packed.map(2, move |[a, b, ..]| output(input(a) / input(b)))),
        _ => return Ok(packed.map(2, move |[a, b, ..]| output(input(a) * reciprocal(input(b), ftz)))),
    };
    Ok(match packed.ty {
        // These work on the upper word alone.
        Type::F64 if ftz => packed.map(1, move |[a, ..]| output(function(input(a >> 32 << 32))) >> 32 << 32),
        Type::F64 => packed.map(1, move |[a, ..]| match function(input(a)) {
            value if value.is_nan() => double::first_nan(&[a]),
            value => value.to_bits(),
        }),
        Type::F32 => packed.map(1, move |[a, ..]| {
            Format::F32.round(function(Format::F32.value(Format::F32.flush(a, ftz))), Rounding::Nearest, ftz)
        }),
        // The 16-bit forms cut an `f32` result short, but overflow to infinity.
        _ => packed.map(1, move |[a, ..]| {
            let value = f64::from(function(input(a)) as f32);
            if output(value) == format.infinity { format.infinity } else { format.round(value, Rounding::Zero, ftz) }
        }),
    })
}

/// Hardware first scales an angle to turns in `f32`, which is where large arguments lose their accuracy.
fn angle(radians: f64) -> f64 {
    let turns = Format::F32.round(radians * f64::from(TAU.recip() as f32), Rounding::Zero, true);
    libm::modf(Format::F32.value(turns)).0 * TAU + 0.0 * radians
}

/// The factor by which `div.approx` multiplies. It is zero for a divisor above 2^126.
fn reciprocal(divisor: f64, ftz: bool) -> f64 {
    let exact = divisor.recip();
    if exact.abs() > f32::MAX.into() && !ftz {
        return exact;
    }
    Format::F32.value(Format::F32.round(exact, Rounding::Nearest, true))
}
