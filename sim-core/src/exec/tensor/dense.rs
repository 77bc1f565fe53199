//! The fast path of the common dense products on AVX2, eight columns at a time. It declines infinities, NaNs and extreme
//! exponents, and otherwise gives the bits of [`Product::compute`].

use std::arch::x86_64::*;

use bytemuck::cast;

use super::accumulate::FRACTION_BITS;
use super::fragment::{Element, Fragment, Register, Shape};
use super::product::{Arithmetic, Product};
use crate::exec::lanes::row_of;
use crate::exec::scalar::float::{Format, Rounding};
use crate::exec::{Context, Dst, Simd, Src, WARP_SIZE};

const WIDTH: usize = 8;
/// The most elements of a matrix, and of one of doubles.
const ROOM: usize = 512;
const ROOM_FOR_DOUBLES: usize = 128;
/// Within these exponents of the factors, and twice them of the accumulator, `f32` holds every product exactly.
const EXPONENT_LIMIT: i32 = 45;
/// Below that of any term but zero, and high enough for its scale to be an `f32`.
const LEAST_EXPONENT: i32 = -100;
/// Stands for the exponent of zero.
const NO_EXPONENT: i32 = -1000;

#[derive(Clone, Copy)]
enum Kind {
    /// Factors of a format, summed into `f32` in groups.
    Narrow(Format, usize),
    Doubles,
    /// Whether A and B are signed.
    Bytes([bool; 2]),
}

pub(super) struct Dense {
    kind: Kind,
    shape: Shape,
    /// As [`Fragment::places`], but B is not transposed. D is laid out as C.
    places: [Vec<[u16; WARP_SIZE]>; 3],
}

/// The registers of A, B and C, and then those of D.
trait Registers {
    fn get(&self, matrix: usize, index: usize) -> Register;
    fn set(&mut self, index: usize, value: Register);
}

impl Registers for (&mut Context<'_>, &[Vec<Src>; 3], &[Dst]) {
    #[inline(always)]
    fn get(&self, matrix: usize, index: usize) -> Register {
        self.0.row(self.1[matrix][index])
    }

    #[inline(always)]
    fn set(&mut self, index: usize, value: Register) {
        self.0.set_all(self.2[index], |lane| value[lane]);
    }
}

impl Dense {
    pub fn of(product: &Product) -> Option<Dense> {
        use Element::{Float, Integer};
        let (shape, [a, b, c]) = (product.shape, product.sources.each_ref().map(|fragment| fragment.element));
        let (kind, room) = match (product.arithmetic, a, b) {
            (Arithmetic::TensorCore { group: group @ ..=16 }, Float(format), _)
                if a == b && c == Float(Format::F32) =>
            {
                matches!(format, Format::F16 | Format::BF16 | Format::TF32)
                    .then_some((Kind::Narrow(format, group), ROOM))?
            }
            (Arithmetic::Double(Rounding::Nearest), ..) if c == a => (Kind::Doubles, ROOM_FOR_DOUBLES),
            (
                Arithmetic::Integer { saturates: false, .. },
                Integer { bits: 8, signed },
                Integer { signed: other, .. },
            ) if c.bits() == 32 => (Kind::Bytes([signed, other]), ROOM),
            _ => return None,
        };
        let fits = product.sources.iter().all(|&Fragment { rows, columns, .. }| rows * columns <= room);
        let mut places = product.sources.each_ref().map(|fragment| fragment.places.clone());
        let (n, k) = (shape.n as u16, shape.k as u16);
        places[1].iter_mut().flatten().for_each(|place| *place = *place % k * n + *place / k);
        (fits && !product.is_sparse && product.result.element == c && Simd::detect().has_avx2()).then_some(Dense {
            kind,
            shape,
            places,
        })
    }

    /// Gives `false`, having changed nothing, if it declines.
    pub fn run(&self, cx: &mut Context, sources: &[Vec<Src>; 3], result: &[Dst]) -> bool {
        let simd = cx.device().simd;
        simd.has_avx2()
            && simd.run(
                #[inline(always)]
                || self.compute(&mut (cx, sources, result)),
            )
    }

    #[inline(always)]
    fn compute(&self, registers: &mut impl Registers) -> bool {
        match self.kind {
            Kind::Narrow(format, group) => self.narrow(registers, format, group),
            Kind::Doubles => self.doubles(registers),
            Kind::Bytes(signed) => self.bytes(registers, signed),
        }
    }

    /// Fills a matrix with elements of `bits`, which `decode` finds at the bottom of a word.
    #[inline(always)]
    fn gather<T: Copy, const N: usize>(
        &self,
        matrix: &mut [T; N],
        (registers, which): (&impl Registers, usize),
        bits: usize,
        decode: impl Fn(u64) -> T,
    ) {
        for (index, slots) in self.places[which].chunks((32 / bits).max(1)).enumerate() {
            let mut words = registers.get(which, index);
            for places in slots {
                let mut values = [matrix[0]; WARP_SIZE];
                for lane in 0..WARP_SIZE {
                    (values[lane], words[lane]) = (decode(words[lane]), words[lane] >> (bits % 64));
                }
                (0..WARP_SIZE).for_each(|lane| matrix[usize::from(places[lane]) % N] = values[lane]);
            }
        }
    }

    #[inline(always)]
    fn scatter<T: Copy, const N: usize>(
        &self,
        matrix: &[T; N],
        registers: &mut impl Registers,
        encode: impl Fn(T) -> u64,
    ) {
        for (index, places) in self.places[2].iter().enumerate() {
            registers.set(index, row_of(|lane| encode(matrix[usize::from(places[lane]) % N])));
        }
    }

    /// Takes each piece of a row of C through `step` with each pair of factors in turn.
    #[inline(always)]
    fn accumulate<T: Copy>(
        &self,
        [a, b]: [&[T]; 2],
        c: &mut [T],
        step: impl Fn(T, [T; WIDTH], [T; WIDTH]) -> [T; WIDTH],
    ) {
        let Shape { m, n, k } = self.shape;
        let (b, c) = (b.as_chunks::<WIDTH>().0, c.as_chunks_mut::<WIDTH>().0);
        for row in 0..m {
            for piece in 0..n / WIDTH {
                let mut sums = c[row * n / WIDTH + piece];
                for (depth, &a) in a[row * k..][..k].iter().enumerate() {
                    sums = step(a, b[depth * (n / WIDTH) + piece], sums);
                }
                c[row * n / WIDTH + piece] = sums;
            }
        }
    }

    #[inline(always)]
    fn doubles(&self, registers: &mut impl Registers) -> bool {
        let mut matrices = [[0.0; ROOM_FOR_DOUBLES]; 3];
        for (which, matrix) in matrices.iter_mut().enumerate() {
            self.gather(matrix, (registers, which), 64, f64::from_bits);
        }
        let [a, b, c] = &mut matrices;
        self.accumulate(
            [a, b],
            c,
            #[inline(always)]
            |a: f64, b, mut sums| {
                (0..WIDTH).for_each(|x| sums[x] = a.mul_add(b[x], sums[x]));
                sums
            },
        );
        let is_plain = !c[..self.shape.m * self.shape.n].iter().fold(false, |any, sum| any | sum.is_nan());
        if is_plain {
            self.scatter(c, registers, f64::to_bits);
        }
        is_plain
    }

    #[inline(always)]
    fn bytes(&self, registers: &mut impl Registers, signed: [bool; 2]) -> bool {
        let mut matrices = [[0; ROOM]; 3];
        for (which, signed) in signed.into_iter().enumerate() {
            let kept = if signed { -1 } else { 0xff };
            self.gather(&mut matrices[which], (registers, which), 8, |word| i32::from(word as i8) & kept);
        }
        let [a, b, c] = &mut matrices;
        self.gather(c, (registers, 2), 32, |word| word as i32);
        self.accumulate(
            [a, b],
            c,
            #[inline(always)]
            |a, b, sums| {
                // SAFETY: a `Dense` is only made where the processor has AVX2.
                unsafe { cast(_mm256_add_epi32(cast(sums), _mm256_mullo_epi32(_mm256_set1_epi32(a), cast(b)))) }
            },
        );
        self.scatter(c, registers, |sum| u64::from(sum as u32));
        true
    }

    #[inline(always)]
    fn narrow(&self, registers: &mut impl Registers, format: Format, group: usize) -> bool {
        let Shape { m, n, k } = self.shape;
        let (mut values, mut exponents) = ([[0.0; ROOM]; 3], [[0; ROOM]; 2]);
        self.gather(&mut values[2], (registers, 2), 32, |word| f32::from_bits(word as u32));
        let mut is_plain = are_within(&values[2][..m * n], 2 * EXPONENT_LIMIT, 2 * EXPONENT_LIMIT);
        for (which, count) in [m * k, k * n].into_iter().enumerate() {
            let (matrix, source) = (&mut values[which], (&*registers, which));
            match format {
                Format::F16 => self.gather(matrix, source, 16, |word| from_half(word as u32)),
                Format::BF16 => self.gather(matrix, source, 16, |word| f32::from_bits((word as u32) << 16)),
                _ => self.gather(matrix, source, 32, |word| f32::from_bits(word as u32 >> 13 << 13)),
            }
            is_plain &= are_within(&matrix[..count], EXPONENT_LIMIT, EXPONENT_LIMIT.min(format.bias));
            for (exponent, &value) in exponents[which].iter_mut().zip(&matrix[..count]) {
                *exponent = exponent_of(value, 1 - format.bias);
            }
        }
        if !is_plain {
            return false;
        }
        let [a, b, c] = &mut values;
        // SAFETY: a `Dense` is only made where the processor has AVX2.
        unsafe { sum_groups(self.shape, group, [a, b], &exponents, c) };
        self.scatter(c, registers, |sum| sum.to_bits().into());
        true
    }
}

/// Adds the products to C in groups of up to 16, as `fused_dot` does. The compiler would vectorise along k.
#[target_feature(enable = "avx2")]
fn sum_groups(
    shape: Shape,
    group: usize,
    [a, b]: [&[f32; ROOM]; 2],
    exponents: &[[i32; ROOM]; 2],
    c: &mut [f32; ROOM],
) {
    let (Shape { m, n, k }, splat) = (shape, |value: i32| _mm256_set1_epi32(value));
    let power = |exponents| _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_add_epi32(exponents, splat(127))));
    let (b, b_exponents, c) =
        (b.as_chunks::<WIDTH>().0, exponents[1].as_chunks::<WIDTH>().0, c.as_chunks_mut::<WIDTH>().0);
    for first in (0..k).step_by(group) {
        for (index, sums) in c[..m * n / WIDTH].iter_mut().enumerate() {
            // Every size is a power of two.
            let (own, piece) = ((index >> (n / WIDTH).ilog2()) * k + first, index & (n / WIDTH - 1));
            let at = |depth: usize| ((first + depth) * (n / WIDTH) + piece) % (ROOM / WIDTH);
            let fields = _mm256_srli_epi32::<24>(_mm256_slli_epi32::<1>(cast(*sums)));
            let mut most = _mm256_max_epi32(_mm256_sub_epi32(fields, splat(127)), splat(LEAST_EXPONENT));
            for (depth, &a) in exponents[0][own..][..group].iter().enumerate() {
                most = _mm256_max_epi32(most, _mm256_add_epi32(splat(a), cast(b_exponents[at(depth)])));
            }
            let scales = power(_mm256_sub_epi32(splat(FRACTION_BITS), most));
            let cut = |terms| _mm256_cvttps_epi32(_mm256_mul_ps(terms, scales));
            // Each term is below 2^27, so sixteen of them and the accumulator could overflow one sum.
            let (mut this, mut other) = (cut(cast(*sums)), splat(0));
            for (depth, &a) in a[own..][..group].iter().enumerate() {
                let terms = cut(_mm256_mul_ps(_mm256_set1_ps(a), cast(b[at(depth)])));
                (this, other) = (_mm256_add_epi32(other, terms), this);
            }
            let [this, other]: [[__m128i; 2]; 2] = cast([this, other]);
            let kept = _mm256_castsi256_pd(_mm256_set1_epi64x(-1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)));
            let exact = |half: usize| _mm256_add_pd(_mm256_cvtepi32_pd(this[half]), _mm256_cvtepi32_pd(other[half]));
            let short = |half| _mm256_cvtpd_ps(_mm256_and_pd(exact(half), kept));
            let units = power(_mm256_sub_epi32(most, splat(FRACTION_BITS)));
            *sums = cast(_mm256_mul_ps(_mm256_set_m128(short(1), short(0)), units));
        }
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// An infinity or a NaN comes out as a number beyond the format's range.
#[inline(always)]
fn from_half(word: u32) -> f32 {
    f32::from_bits((word & 0x8000) << 16 | (word & 0x7fff) << 13) * power_of_two(127 - 15)
}

/// The exponent of the encoding, in a format whose lowest is `least`.
#[inline(always)]
fn exponent_of(value: f32, least: i32) -> i32 {
    if value == 0.0 { NO_EXPONENT } else { ((value.to_bits() >> 23 & 0xff) as i32 - 127).max(least) }
}

/// Whether each value is 0, or has an exponent from `-below` to `above`.
#[inline(always)]
fn are_within(values: &[f32], below: i32, above: i32) -> bool {
    let (low, high) = (power_of_two(-below), power_of_two(above + 1));
    values.iter().fold(true, |all, value| all & (value.abs() < high) & ((value.abs() >= low) | (*value == 0.0)))
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use ptx_frontend::Module;

    use super::*;
    use crate::exec::scalar::Modifiers;

    impl Registers for ([Vec<Register>; 3], Vec<Register>) {
        fn get(&self, matrix: usize, index: usize) -> Register {
            self.0[matrix][index]
        }

        fn set(&mut self, _: usize, value: Register) {
            self.1.push(value);
        }
    }

    /// Mostly near `2^centre`, with zeros, the largest fractions and, if `is_wild`, any bits at all.
    fn element(rng: &mut fastrand::Rng, element: Element, centre: i32, is_wild: bool) -> u64 {
        let bits = element.bits() as u32;
        let Element::Float(format) = element else { return rng.u64(..) >> (64 - bits) };
        let fraction = if rng.u8(..4) == 0 { 1.999 } else { 1.0 + rng.f64() };
        let value = fraction * 2f64.powi(centre + rng.i32(-3..3)) * [0.0, -1.0, 1.0, 1.0, 1.0][rng.usize(..5)];
        if is_wild && rng.u16(..300) == 0 {
            rng.u64(..) >> (64 - bits)
        } else {
            format.nearest(value) << (bits - format.bits())
        }
    }

    #[test]
    fn it_gives_the_bits_of_the_general_product_or_declines() {
        let mut rng = fastrand::Rng::with_seed(1);
        for form in [
            "m16n16k16.f32.f32",
            "m8n32k16.f32.bf16.bf16.f32",
            "m16n8k8.f32.f16.f16.f32",
            "m16n16k8.f32.tf32.tf32.f32",
            "m16n8k8.f32.tf32.tf32.f32",
            "m8n8k4.f64.f64.f64.f64",
            "m32n8k16.s32.u8.s8.s32",
            "m16n8k32.s32.s8.u8.s32",
        ] {
            let module =
                Module::parse(format!(".version 8.0 .target sm_90 .entry k() {{ mma.row.col.{form} 0; }}")).unwrap();
            let body = module.body(&module.functions[0]).unwrap();
            let product = Product::decode(&mut Modifiers::of(&body.instructions[0])).unwrap();
            let dense = Dense::of(&product);
            assert_eq!(dense.is_some(), Simd::detect().has_avx2(), "{form}");
            let (Some(dense), mut accepted) = (dense, 0) else { continue };
            for round in 0..100 {
                let centre = [rng.i32(-2..3), rng.i32(-20..14), rng.i32(-46..46)][round % 3];
                let centres = [centre, centre, 2 * centre + rng.i32(-30..10)];
                let sources: [Vec<Register>; 3] = from_fn(|which| {
                    let fragment = &product.sources[which];
                    let draw = |_| element(&mut rng, fragment.element, centres[which], round % 4 == 0);
                    fragment.scatter(&Vec::from_iter((0..fragment.rows * fragment.columns).map(draw)))
                });
                let wanted = product.compute(sources.each_ref().map(Vec::as_slice), None);
                let mut registers = (sources, Vec::new());
                if dense.compute(&mut registers) {
                    assert_eq!(registers.1, wanted, "{form}, round {round}");
                    accepted += 1;
                }
            }
            assert!(accepted >= 40, "{form} was mostly declined");
        }
    }
}
