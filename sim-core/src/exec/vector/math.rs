//! Functions of one lane, in forms that the compiler turns into vector code.

/// Adding this to a whole number below 2^52 leaves the number in the low bits.
const INTEGER_BITS: f64 = (1u64 << 52) as f64;

/// Vector units divide only floats, and an `f64` quotient of 32-bit numbers never rounds up to the next integer.
#[inline(always)]
pub(super) fn quotient(a: u32, b: u32) -> u32 {
    ((f64::from(a) / f64::from(b)).trunc() + INTEGER_BITS).to_bits() as u32
}

#[inline(always)]
pub(super) fn signed_quotient(a: i32, b: i32) -> i32 {
    let magnitude = quotient(a.unsigned_abs(), b.unsigned_abs()) as i32;
    if (a ^ b) < 0 { magnitude.wrapping_neg() } else { magnitude }
}

/// `a as i32`, in a form that the compiler vectorises.
#[inline(always)]
pub(super) fn truncate(a: f32) -> i32 {
    const LIMIT: f32 = -(i32::MIN as f32);
    let small = if a.abs() < LIMIT { a } else { 0.0 };
    // SAFETY: `small` is a number inside the range of `i32`.
    let whole: i32 = unsafe { small.to_int_unchecked() };
    whole | if a >= LIMIT { i32::MAX } else { 0 } | if a <= -LIMIT { i32::MIN } else { 0 }
}

/// An integer that sorts like the number, with -0 below +0.
#[inline(always)]
pub(super) fn rank(a: f32) -> i32 {
    let bits = a.to_bits() as i32;
    bits ^ ((bits >> 31) & i32::MAX)
}

#[inline(always)]
pub(super) fn flush(a: f32) -> f32 {
    if a.abs() < f32::MIN_POSITIVE { 0f32.copysign(a) } else { a }
}

/// A fused multiply-add that rounds down, if its result is a normal number.
#[inline(always)]
pub(super) fn fma_down(a: f32, b: f32, c: f32) -> f32 {
    // The product is exact, and Knuth's two-sum gives what the addition has lost.
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let part = sum - product;
    let lost = (product - (sum - part)) + (addend - part);
    let nearest = sum as f32;
    let is_too_high = nearest.is_normal() & (f64::from(nearest) - sum > lost);
    let step = if nearest < 0.0 { 1 } else { u32::MAX };
    f32::from_bits(nearest.to_bits().wrapping_add(if is_too_high { step } else { 0 }))
}

/// Two to a power, with a relative error below 2^-41, or a value outside the range of `f32`.
#[inline(always)]
pub(super) fn exp2(a: f32) -> f64 {
    const TERMS: usize = 11;
    const TAYLOR: [f64; TERMS] = {
        let (mut terms, mut n) = ([1.0; TERMS], 1);
        while n < TERMS {
            terms[n] = terms[n - 1] * std::f64::consts::LN_2 / n as f64;
            n += 1;
        }
        terms
    };
    let power = f64::from(a.clamp(-200.0, 200.0));
    let shifted = power + 1.5 * INTEGER_BITS;
    let fraction = power - (shifted - 1.5 * INTEGER_BITS);
    let mut sum = 0.0;
    for n in (0..TERMS).rev() {
        sum = sum * fraction + TAYLOR[n];
    }
    sum * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}
