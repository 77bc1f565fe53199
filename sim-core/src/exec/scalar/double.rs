//! `f64` arithmetic: the host's when rounding to nearest, and software otherwise. Unlike the narrower formats, it
//! passes NaN payloads on.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::arithmetic::Operation;
use super::float::{Format, Rounding, power_of_two};

const FORMAT: Format = Format::F64;

/// What an invalid operation gives.
pub(super) const DEFAULT_NAN: u64 = 0xfff8_0000_0000_0000;

/// The first NaN among `operands`, made quiet.
#[cold]
pub(super) fn first_nan(operands: &[u64]) -> u64 {
    operands.iter().find(|&&x| FORMAT.is_nan(x)).map_or(DEFAULT_NAN, |&x| FORMAT.quiet_nan_from(FORMAT, x))
}

pub(crate) fn fused(a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
    compute(Operation::Fma, [a, b, c, 0], rounding)
}

#[inline(always)]
pub(super) fn compute(operation: Operation, [a, b, c, _]: [u64; 4], rounding: Rounding) -> u64 {
    let [x, y, z] = [a, b, c].map(f64::from_bits);
    let nearest = match operation {
        Operation::Add => x + y,
        Operation::Sub => x - y,
        Operation::Mul => x * y,
        Operation::Fma => x.mul_add(y, z),
        Operation::Div => x / y,
        Operation::Rcp => 1.0 / x,
        Operation::Sqrt => x.sqrt(),
    };
    if nearest.is_nan() {
        first_nan(&if operation == Operation::Div { [a, b, c] } else { [b, c, a] })
    } else if rounding == Rounding::Nearest {
        nearest.to_bits()
    } else {
        corrected(operation, [x, y], nearest, rounding).unwrap_or_else(|| directed(operation, [a, b, c], rounding))
    }
}

/// Steps from the nearest result by the sign of its error, which is exact while all numbers are far from the ends of
/// the range.
#[inline]
fn corrected(operation: Operation, [x, y]: [f64; 2], nearest: f64, rounding: Rounding) -> Option<u64> {
    let is_tame = |value: f64| (power_of_two(-900)..power_of_two(900)).contains(&value.abs());
    let error_of_sum = |y: f64| if x.abs() >= y.abs() { y - (nearest - x) } else { x - (nearest - y) };
    let error = match operation {
        _ if !(is_tame(x) && is_tame(y) && is_tame(nearest)) => return None,
        Operation::Add => error_of_sum(y),
        Operation::Sub => error_of_sum(-y),
        Operation::Mul => x.mul_add(y, -nearest),
        Operation::Div => nearest.mul_add(-y, x) * y.signum(),
        _ => return None,
    };
    let is_upward = rounding == Rounding::Up || (rounding != Rounding::Down && nearest < 0.0);
    let result = match is_upward {
        true if error > 0.0 => nearest.next_up(),
        false if error < 0.0 => nearest.next_down(),
        _ => nearest,
    };
    Some(result.to_bits())
}

fn directed(operation: Operation, operands: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = operands.map(|x| Double::from_bits(x.into()));
    let round = match rounding {
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        _ => Round::TowardZero,
    };
    let result = match operation {
        Operation::Add => a.add_r(b, round),
        Operation::Sub => a.sub_r(b, round),
        Operation::Mul => a.mul_r(b, round),
        Operation::Fma => a.mul_add_r(b, c, round),
        Operation::Div => a.div_r(b, round),
        Operation::Rcp => Double::from_bits(FORMAT.one().into()).div_r(a, round),
        Operation::Sqrt => return directed_root(f64::from_bits(operands[0]), rounding == Rounding::Up).to_bits(),
    };
    result.value.to_bits() as u64
}

fn directed_root(value: f64, up: bool) -> f64 {
    // Scaling keeps the residue of a small number clear of underflow.
    let scale = if value < 1.0 { power_of_two(100) } else { 1.0 };
    let value = value * scale * scale;
    let root = value.sqrt();
    let residue = root.mul_add(-root, value);
    let root = match up {
        true if residue > 0.0 => root.next_up(),
        false if residue < 0.0 => root.next_down(),
        _ => root,
    };
    root / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_result_is_that_of_the_software() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            // Short fractions make exact results, and close exponents make cancellation.
            let (kept, spread) = (u64::MAX << rng.u32(..53), [2, 60, 1020][rng.usize(..3)]);
            let mut number = || rng.u64(..) & kept & !(0x7ff << 52) | rng.u64(1023 - spread..1023 + spread) << 52;
            let (a, b) = (number(), number());
            for operation in [Operation::Add, Operation::Sub, Operation::Mul, Operation::Div] {
                for rounding in [Rounding::Down, Rounding::Up, Rounding::Zero] {
                    let wanted = directed(operation, [a, b, 0], rounding);
                    assert_eq!(compute(operation, [a, b, 0, 0], rounding), wanted, "{a:x} {b:x}");
                }
            }
        }
    }
}
