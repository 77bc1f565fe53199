//! How a Hopper tensor core sums products.
//!
//! It does not round after each addition. It lines up a group of exact products and the accumulator on the greatest
//! exponent among them, drops each one's bits beyond the 25th of the fraction, and adds what is left exactly.

use crate::exec::scalar::float::{Format, Rounding, power_of_two};

pub(super) const FRACTION_BITS: i32 = 25;

/// No group is lined up on a smaller exponent than this.
const LEAST_EXPONENT: i32 = -133;

/// A number with the exponent of its encoding, which for a subnormal is above its own.
#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    pub value: f64,
    exponent: i32,
}

impl Term {
    #[inline(always)]
    pub fn new(format: Format, bits: u64) -> Term {
        let exponent = match format.magnitude(bits) {
            0 => i32::MIN / 2,
            magnitude => ((magnitude >> format.fraction_bits) as i32).max(1) - format.bias,
        };
        Term { value: format.value(bits), exponent }
    }

    pub fn widened(self, format: Format) -> Term {
        Term::new(format, format.nearest(self.value))
    }
}

/// `c` plus the dot product of `a` and `b`. An `f32` result is cut short, and an `f16` one rounded to nearest.
#[inline]
pub(super) fn fused_dot(a: &[Term], b: &[Term], c: Term, result: Format) -> u64 {
    let pairs = a.iter().zip(b);
    let exponent = pairs.clone().fold(c.exponent.max(LEAST_EXPONENT), |most, (a, b)| most.max(a.exponent + b.exponent));
    let (scale, mut sum, mut plain) = (power_of_two(FRACTION_BITS - exponent), 0i64, 0.0);
    for term in pairs.map(|(a, b)| a.value * b.value).chain([c.value]) {
        sum += i64::from((term * scale) as i32);
        plain += term;
    }
    if !plain.is_finite() {
        return result.nearest(plain);
    }
    let exact = sum as f64 * power_of_two(exponent - FRACTION_BITS);
    let rounding =
        if result == Format::F32 && exact.abs() < power_of_two(128) { Rounding::Zero } else { Rounding::Nearest };
    let rounded = result.round(exact, rounding, false);
    if result.magnitude(rounded) == 0 { 0 } else { rounded }
}

/// Each group's sum is the next one's accumulator.
#[inline]
pub(super) fn grouped_dot(a: &[Term], b: &[Term], c: Term, group: usize, result: Format) -> u64 {
    let first = group.min(a.len());
    let rest = a[first..].chunks(group).zip(b[first..].chunks(group));
    rest.fold(fused_dot(&a[..first], &b[..first], c, result), |sum, (a, b)| {
        fused_dot(a, b, Term::new(result, sum), result)
    })
}

/// FP8 runs as two products of `f16`, on the lower and the upper half of each register. An ordinary addition brings
/// in the accumulator.
pub(super) fn fp8_dot(a: &[Term], b: &[Term], c: Term, result: Format) -> u64 {
    let by_halves = |terms: &[Term]| -> Vec<Term> {
        [0, 2]
            .iter()
            .flat_map(|&start| terms.chunks(4).flat_map(move |word| &word[start..start + 2]))
            .copied()
            .collect()
    };
    let sum = grouped_dot(&by_halves(a), &by_halves(b), Term::new(result, 0), a.len() / 2, result);
    result.nearest(result.value(sum) + c.value)
}
