//! Binary floating-point formats from 8 to 64 bits, and rounding into them without the host's rounding mode.

use ptx_frontend::ast::Type;

use super::{Modifiers, Scalar, on_halves, ones};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rounding {
    #[default]
    Nearest,
    /// To nearest, with ties away from zero.
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn from_name(word: &str) -> Option<Rounding> {
        Some(match word {
            "rn" => Rounding::Nearest,
            "rz" => Rounding::Zero,
            "rm" => Rounding::Down,
            "rp" => Rounding::Up,
            _ => return None,
        })
    }

    /// Whether a magnitude of this sign is cut off.
    #[inline(always)]
    fn truncates(self, negative: bool) -> bool {
        self == Rounding::Zero || self == if negative { Rounding::Up } else { Rounding::Down }
    }

    /// `magnitude / 2^shift`, rounded. The shift is from 1 to 127.
    #[inline(always)]
    fn shift_right(self, negative: bool, magnitude: u64, shift: u32) -> u64 {
        let (magnitude, unit) = (u128::from(magnitude), 1u128 << shift);
        let bias = match self {
            Rounding::Nearest => unit / 2 - 1 + (magnitude >> shift & 1),
            Rounding::NearestAway => unit / 2,
            _ if self.truncates(negative) => 0,
            _ => unit - 1,
        };
        ((magnitude + bias) >> shift) as u64
    }

    #[inline(always)]
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Rounding::Nearest => value.round_ties_even(),
            Rounding::NearestAway => value.round(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub fraction_bits: u32,
    pub bias: i32,
    pub sign: u64,
    /// The first magnitude that is not finite. For E4M3, which has no infinity, it is the NaN.
    pub infinity: u64,
}

impl Format {
    pub const F64: Format = Format::ieee(11, 52);
    pub const F32: Format = Format::ieee(8, 23);
    /// The upper 19 bits of an `f32`, moved down.
    pub const TF32: Format = Format::ieee(8, 10);
    pub const BF16: Format = Format::ieee(8, 7);
    pub const F16: Format = Format::ieee(5, 10);
    pub const E5M2: Format = Format::ieee(5, 2);
    pub const E4M3: Format = Format { infinity: 0x7f, ..Format::ieee(4, 3) };

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Format {
        Format {
            fraction_bits,
            bias: ones(exponent_bits - 1) as i32,
            sign: 1 << (exponent_bits + fraction_bits),
            infinity: ones(exponent_bits) << fraction_bits,
        }
    }

    pub fn bits(self) -> u32 {
        self.sign.trailing_zeros() + 1
    }

    /// The NaN that arithmetic gives in every format but `f64`.
    #[inline(always)]
    pub fn nan(self) -> u64 {
        self.sign - 1
    }

    #[inline(always)]
    pub fn one(self) -> u64 {
        (self.bias as u64) << self.fraction_bits
    }

    #[inline(always)]
    pub fn magnitude(self, x: u64) -> u64 {
        x & (self.sign - 1)
    }

    #[inline(always)]
    pub fn is_nan(self, x: u64) -> bool {
        self.magnitude(x) > self.infinity || self.magnitude(x) == self.nan()
    }

    /// Replaces a subnormal with a zero of its sign, if `ftz` is set.
    #[inline(always)]
    pub fn flush(self, x: u64, ftz: bool) -> u64 {
        if ftz && self.magnitude(x) >> self.fraction_bits == 0 { x & self.sign } else { x }
    }

    /// `.sat`: into [+0, 1], with NaN as 0.
    #[inline(always)]
    pub fn saturate(self, x: u64) -> u64 {
        if x > self.infinity { 0 } else { x.min(self.one()) }
    }

    /// `.relu`: negative numbers become +0.
    #[inline(always)]
    pub fn relu(self, x: u64) -> u64 {
        if x & self.sign != 0 { 0 } else { x }
    }

    /// The NaN of this format with the sign and the leading payload bits of `x`, made quiet.
    pub fn quiet_nan_from(self, from: Format, x: u64) -> u64 {
        let payload = x << (64 - from.fraction_bits) >> (64 - self.fraction_bits);
        let sign = if x & from.sign != 0 { self.sign } else { 0 };
        sign | self.infinity | 1 << (self.fraction_bits - 1) | payload
    }

    /// A number of a narrower format in this one. A NaN keeps its payload.
    pub fn widen(self, from: Format, x: u64) -> u64 {
        if from.is_nan(x) { self.quiet_nan_from(from, x) } else { self.nearest(from.value(x)) }
    }

    /// The exact value of `x`.
    #[inline(always)]
    pub fn value(self, x: u64) -> f64 {
        let magnitude = self.magnitude(x);
        let value = match self.fraction_bits {
            52 => return f64::from_bits(x),
            23 => return f32::from_bits(x as u32).into(),
            _ if self.is_nan(x) => f64::NAN,
            _ if magnitude == self.infinity => f64::INFINITY,
            _ if magnitude >> self.fraction_bits == 0 => {
                magnitude as i64 as f64 * power_of_two(1 - self.bias - self.fraction_bits as i32)
            }
            _ => f64::from_bits((magnitude << (52 - self.fraction_bits)) + (((1023 - self.bias) as u64) << 52)),
        };
        f64::from_bits(value.to_bits() | u64::from(x & self.sign != 0) << 63)
    }

    #[inline(always)]
    pub fn nearest(self, value: f64) -> u64 {
        self.round(value, Rounding::Nearest, false)
    }

    /// With `ftz`, a result is flushed if it is below the least normal after rounding with an unbounded exponent.
    #[inline(always)]
    pub fn round(self, value: f64, rounding: Rounding, ftz: bool) -> u64 {
        let (negative, magnitude) = (value.is_sign_negative(), value.abs().to_bits());
        if value.is_nan() {
            return self.nan();
        } else if value.is_infinite() {
            return self.signed(negative, self.infinity);
        }
        let exponent = (magnitude >> 52).max(1);
        self.round_scaled(negative, magnitude - ((exponent - 1) << 52), exponent as i32 - 1075, rounding, ftz)
    }

    /// Rounds `magnitude * 2^scale`.
    #[inline(always)]
    pub fn round_scaled(self, negative: bool, magnitude: u64, scale: i32, rounding: Rounding, ftz: bool) -> u64 {
        if magnitude == 0 {
            return self.signed(negative, 0);
        }
        let significand = magnitude << magnitude.leading_zeros();
        // The biased exponent less one, since the significand's leading bit adds to it.
        let exponent = scale + 62 - magnitude.leading_zeros() as i32 + self.bias;
        let shift = 63 - self.fraction_bits;
        let rounded = if exponent >= 0 {
            ((exponent as u64) << self.fraction_bits) + rounding.shift_right(negative, significand, shift)
        } else if ftz {
            let carry = rounding.shift_right(negative, significand, shift) >> (self.fraction_bits + 1);
            u64::from(exponent == -1 && carry != 0) << self.fraction_bits
        } else {
            rounding.shift_right(negative, significand, (shift + exponent.unsigned_abs()).min(127))
        };
        self.signed(negative, rounded.min(self.infinity - u64::from(rounding.truncates(negative))))
    }

    #[inline(always)]
    fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { self.sign | magnitude } else { magnitude }
    }
}

/// For exponents of normal numbers.
#[inline(always)]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// `a + b`, rounded to odd, so that rounding it again to a narrower format is like rounding the exact sum once.
/// The operands must be far from the ends of the range of `f64`.
#[inline(always)]
pub(crate) fn sticky_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    if sum == 0.0 && rounding == Rounding::Down {
        return -(-a - b);
    }
    let part = sum - a;
    let error = (a - (sum - part)) + (b - part);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    f64::from_bits((sum.to_bits() - u64::from((error < 0.0) != (sum < 0.0))) | 1)
}

/// The type of a floating-point instruction: one number, or two of 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Packed {
    pub ty: Type,
    pub format: Format,
    pub paired: bool,
}

impl Packed {
    pub fn of(ty: Type) -> Option<Packed> {
        let format = match ty {
            Type::F16 | Type::F16x2 => Format::F16,
            Type::Bf16 | Type::Bf16x2 => Format::BF16,
            Type::F32 => Format::F32,
            Type::F64 => Format::F64,
            _ => return None,
        };
        Some(Packed { ty, format, paired: matches!(ty, Type::F16x2 | Type::Bf16x2) })
    }

    pub fn take(m: &mut Modifiers) -> Result<Packed, String> {
        m.require("type", |word| Packed::of(Type::from_name(word)?))
    }

    /// An instruction with `arity` sources of this type, which applies `operation` to each number.
    pub fn map(self, arity: usize, operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Scalar {
        let inputs = &[self.ty; 3][..arity];
        if self.paired {
            Scalar::new(self.ty, inputs, move |values| on_halves(values, &operation))
        } else {
            Scalar::new(self.ty, inputs, operation)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_small_number_survives_a_round_trip() {
        for format in [Format::F16, Format::BF16, Format::E4M3, Format::E5M2] {
            for x in 0..2 * format.sign {
                let want = if format.is_nan(x) { format.nan() } else { x };
                assert_eq!(format.nearest(format.value(x)), want);
            }
        }
        assert_eq!(Format::E4M3.value(0x7e), 448.0);
    }

    #[test]
    fn flushing_judges_a_result_after_rounding_with_an_unbounded_exponent() {
        let least = f64::from(f32::MIN_POSITIVE);
        assert_eq!(Format::F32.round(least * (1.0 - power_of_two(-24)), Rounding::Nearest, true), 0);
        assert_eq!(Format::F32.round(least * (1.0 - power_of_two(-25)), Rounding::Nearest, true), 0x0080_0000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn rounding_agrees_with_the_host(fraction in -2.0..2.0f64, exponent in -160..135) {
            let value = fraction * power_of_two(exponent);
            let [down, up] = [Rounding::Down, Rounding::Up]
                .map(|rounding| f32::from_bits(Format::F32.round(value, rounding, false) as u32));
            prop_assert_eq!(Format::F32.nearest(value), u64::from((value as f32).to_bits()));
            prop_assert!(f64::from(down) <= value && value <= f64::from(up) && up <= down.next_up());
        }
    }
}
