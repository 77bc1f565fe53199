//! The fast path of the common dense products, eight columns at a time. It declines infinities, NaNs and extreme
//! exponents, and otherwise gives the bits of [`Product::compute`].

use std::array::from_fn;

use super::accumulate::FRACTION_BITS;
use super::fragment::{Element, Fragment, Register, Shape};
use super::product::{Arithmetic, Product};
use crate::exec::lanes::row_of;
use crate::exec::scalar::float::{Format, Rounding};
use crate::exec::{Context, Dst, Src, WARP_SIZE};

const WIDTH: usize = 8;
/// The most elements of a matrix, and of one of doubles.
const ROOM: usize = 512;
const ROOM_FOR_DOUBLES: usize = 128;
/// Within these exponents of the factors, and twice them of the accumulator, `f32` holds every product exactly.
const EXPONENT_LIMIT: i32 = 45;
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
        (fits && !product.is_sparse && product.result.element == c).then_some(Dense { kind, shape, places })
    }

    /// Gives `false`, having changed nothing, if it declines.
    pub fn run(&self, cx: &mut Context, sources: &[Vec<Src>; 3], result: &[Dst]) -> bool {
        cx.device().simd.run(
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

    /// Takes each element of C through `step` with each pair of factors in turn.
    #[inline(always)]
    fn accumulate<T: Copy>(&self, [a, b]: [&[T]; 2], c: &mut [T], step: impl Fn(T, T, T) -> T) {
        let Shape { m, n, k } = self.shape;
        let (b, c) = (b.as_chunks::<WIDTH>().0, c.as_chunks_mut::<WIDTH>().0);
        for row in 0..m {
            for piece in 0..n / WIDTH {
                let mut sums = c[row * n / WIDTH + piece];
                for (depth, &a) in a[row * k..][..k].iter().enumerate() {
                    let b = &b[depth * (n / WIDTH) + piece];
                    (0..WIDTH).for_each(|x| sums[x] = step(a, b[x], sums[x]));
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
        self.accumulate([a, b], c, f64::mul_add);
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
        self.accumulate([a, b], c, |a, b, sum| sum.wrapping_add(a * b));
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
        let (b, b_exponents, pieces) = (b.as_chunks::<WIDTH>().0, exponents[1].as_chunks::<WIDTH>().0, n / WIDTH);
        for first in (0..k).step_by(group) {
            for row in 0..m {
                let (a, a_exponents) = (&a[row * k + first..][..group], &exponents[0][row * k + first..][..group]);
                for (piece, sums) in c[row * n..][..n].as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                    let at = |depth: usize| ((first + depth) * pieces + piece) % (ROOM / WIDTH);
                    let mut most = sums.map(|sum| exponent_of(sum, -126).max(-2 * EXPONENT_LIMIT - FRACTION_BITS / 2));
                    for (depth, a) in a_exponents.iter().enumerate() {
                        let b = &b_exponents[at(depth)];
                        (0..WIDTH).for_each(|x| most[x] = most[x].max(a + b[x]));
                    }
                    add_aligned(sums, most, a, |depth| &b[at(depth)]);
                }
            }
        }
        self.scatter(c, registers, |sum| sum.to_bits().into());
        true
    }
}

/// Adds up to 16 products to each sum, as `fused_dot` does. No term has an exponent above `most`, but for the carry
/// of a product.
#[inline(always)]
fn add_aligned<'a>(sums: &mut [f32; WIDTH], most: [i32; WIDTH], a: &[f32], b: impl Fn(usize) -> &'a [f32; WIDTH]) {
    let scales = most.map(|most| power_of_two(FRACTION_BITS - most));
    // SAFETY: every term is finite, and its scale brings it below 2^27.
    let cut = |term: f32, x: usize| unsafe { (term * scales[x]).to_int_unchecked::<i32>() };
    // Sixteen terms and the accumulator could overflow one sum.
    let (mut even, mut odd): ([i32; WIDTH], _) = (from_fn(|x| cut(sums[x], x)), [0; WIDTH]);
    for (pair, a) in a.as_chunks::<2>().0.iter().enumerate() {
        let b = [b(2 * pair), b(2 * pair + 1)];
        (0..WIDTH).for_each(|x| even[x] += cut(a[0] * b[0][x], x));
        (0..WIDTH).for_each(|x| odd[x] += cut(a[1] * b[1][x], x));
    }
    for x in 0..WIDTH {
        const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        let exact = f64::from(even[x]) + f64::from(odd[x]);
        let short = f64::from_bits(exact.to_bits() >> DROPPED_BITS << DROPPED_BITS) as f32;
        sums[x] = short * power_of_two(most[x] - FRACTION_BITS);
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
    use ptx_frontend::Module;

    use super::*;
    use crate::exec::Simd;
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
            let (dense, mut accepted) = (Dense::of(&product).unwrap(), 0);
            for round in 0..100 {
                let centre = [rng.i32(-2..3), rng.i32(-20..14), rng.i32(-46..46)][round % 3];
                let centres = [centre, centre, 2 * centre + rng.i32(-30..10)];
                let sources: [Vec<Register>; 3] = from_fn(|which| {
                    let fragment = &product.sources[which];
                    let draw = |_| element(&mut rng, fragment.element, centres[which], round % 4 == 0);
                    fragment.scatter(&Vec::from_iter((0..fragment.rows * fragment.columns).map(draw)))
                });
                let wanted = product.compute(sources.each_ref().map(Vec::as_slice), None);
                for simd in Simd::available() {
                    let mut registers = (sources.clone(), Vec::new());
                    if simd.run(|| dense.compute(&mut registers)) {
                        assert_eq!(registers.1, wanted, "{form}, round {round}");
                        accepted += 1;
                    }
                }
            }
            assert!(accepted >= 40, "{form} was mostly declined");
        }
    }
}
