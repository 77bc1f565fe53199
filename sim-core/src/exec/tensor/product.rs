//! `mma`, `mma.sp` and `wmma.mma`: the product of matrices that lie in a warp's registers.

use super::accumulate::{Term, fp8_dot, fused_dot, grouped_dot};
use super::fragment::{Element, Fragment, Register, Role, Shape};
use crate::exec::scalar::float::{Format, Rounding};
use crate::exec::scalar::{Modifiers, Width, fused_f64};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arithmetic {
    /// Single bits may be combined by exclusive or, in place of a product.
    Integer {
        saturates: bool,
        xor: bool,
    },
    Double(Rounding),
    /// The products are summed in groups of this many.
    TensorCore {
        group: usize,
    },
    /// The result and the accumulator differ in type, so the tensor core works in `f32` between two conversions.
    Mixed,
    Fp8,
    /// GPUs since Ampere run Volta's shape as ordinary `f32` instructions.
    QuadPairs,
}

pub(super) struct Product {
    pub shape: Shape,
    pub arithmetic: Arithmetic,
    pub is_sparse: bool,
    /// A, B and C. A sparse A has half its columns.
    pub sources: [Fragment; 3],
    pub result: Fragment,
}

impl Product {
    pub fn decode(m: &mut Modifiers) -> Result<Product, String> {
        let shape = m.require("shape", Shape::from_name)?;
        let is_sparse = m.one_of(&["sp", "sp::ordered_metadata"]).is_some();
        let layouts = [m.one_of(&["row", "col"]), m.one_of(&["row", "col"])];
        let types: Vec<Element> = std::iter::from_fn(|| m.find(Element::from_name)).collect();
        let half = Element::Float(Format::F16);
        let [d, a, b, c] = match types[..] {
            [d, a, b, c] => [d, a, b, c],
            [d, c] => [d, half, half, c],
            _ => return Err("it has types that warpsim does not implement".to_owned()),
        };
        let is_float = |element| matches!(element, Element::Float(_));
        if a.bits() != b.bits()
            || !is_float(a) && a.bits() > 8
            || [b, c, d].iter().any(|&other| is_float(other) != is_float(a))
        {
            return Err("its types do not go together".to_owned());
        }
        let arithmetic = match a {
            Element::Integer { bits: 1, .. } if m.flag("popc") => {
                Arithmetic::Integer { saturates: false, xor: m.one_of(&["xor", "and"]) == Some("xor") }
            }
            Element::Integer { .. } => Arithmetic::Integer { saturates: m.flag("satfinite"), xor: false },
            Element::Float(Format::F64) => Arithmetic::Double(m.find(Rounding::from_name).unwrap_or_default()),
            _ if a == half && shape == (Shape { m: 8, n: 8, k: 4 }) && !is_sparse => Arithmetic::QuadPairs,
            _ if a.bits() == 8 => Arithmetic::Fp8,
            _ if c != d => Arithmetic::Mixed,
            // `wmma` takes `tf32` in two steps.
            _ => Arithmetic::TensorCore { group: if a.bits() == 32 && shape.n == 16 { 4 } else { shape.k } },
        };
        if is_sparse && (shape.m != 16 || !matches!(a.bits(), 4..=32) || !matches!(shape.k * a.bits(), 256 | 512)) {
            return Err("there is no sparse product of this shape and type".to_owned());
        }
        let fragment = |role, element, along_k| match arithmetic {
            Arithmetic::QuadPairs => Ok(Fragment::quad_pairs(role, element, along_k)),
            _ => {
                let k = if is_sparse && role == Role::A { shape.k / 2 } else { shape.k };
                Fragment::tiled(role, Shape { k, ..shape }, element)
                    .ok_or_else(|| "its shape and types do not go together".to_owned())
            }
        };
        let sources = [
            fragment(Role::A, a, layouts[0] == Some("row"))?,
            fragment(Role::B, b, layouts[1] == Some("col"))?,
            fragment(Role::Accumulator, c, true)?,
        ];
        Ok(Product { shape, arithmetic, is_sparse, sources, result: fragment(Role::Accumulator, d, true)? })
    }

    /// For each element that a sparse A keeps, its column in the whole matrix. `selector` says which lanes of each
    /// quad hold the metadata, where two bits place a unit of 8 or 16 bits in its group of four.
    pub fn kept_columns(&self, metadata: &Register, selector: usize) -> Vec<usize> {
        let Fragment { element, columns, .. } = self.sources[0];
        let (bits, unit_bits) = (element.bits(), element.bits().clamp(8, 16));
        let lanes = columns * bits / unit_bits / 8;
        let column = |row: usize, kept: usize| {
            let (unit, lower) = (kept * bits / unit_bits, row / 8);
            let (lane, field) =
                if unit_bits == 16 { (unit / 8, 8 * lower + unit % 8) } else { (unit / 16 * 2 + lower, unit % 16) };
            let position = metadata[row % 8 * 4 + (selector % 4 * lanes + lane) % 4] as usize >> (2 * field) & 3;
            ((unit / 2 * 4 + position) * unit_bits + kept * bits % unit_bits) / bits
        };
        (0..16 * columns).map(|index| column(index / columns, index % columns)).collect()
    }

    /// The registers of D. A sparse product needs its [`Self::kept_columns`].
    pub fn compute(&self, registers: [&[Register]; 3], kept: Option<&[usize]>) -> Vec<Register> {
        let format =
            |fragment: &Fragment| if let Element::Float(format) = fragment.element { format } else { Format::F32 };
        let result = format(&self.result);
        let matrix = match self.arithmetic {
            Arithmetic::Integer { saturates, xor } => self.multiply(registers, kept, integer, |a, b, c| {
                let sum = c + a.iter().zip(b).map(|(a, b)| if xor { a ^ b } else { a * b }).sum::<i64>();
                if saturates { Width::new(32, true).saturate(sum.into()) } else { sum as u64 }
            }),
            Arithmetic::Double(rounding) => self.multiply(
                registers,
                kept,
                |_, bits| bits,
                |a, b, c| a.iter().zip(b).fold(c, |sum, (&a, &b)| fused_f64(a, b, sum, rounding)),
            ),
            Arithmetic::QuadPairs => self.multiply(registers, kept, term, |a, b, c| {
                let zero = if result == Format::F32 { 0.0 } else { -0.0 };
                let sum = a.iter().zip(b).fold(zero, |sum, (a, b)| (a.value as f32).mul_add(b.value as f32, sum));
                result.nearest((sum + c.value as f32).into())
            }),
            Arithmetic::TensorCore { group } => {
                self.multiply(registers, kept, term, |a, b, c| grouped_dot(a, b, c, group, result))
            }
            Arithmetic::Mixed => self.multiply(registers, kept, term, |a, b, c| {
                result.nearest(Format::F32.value(fused_dot(a, b, c.widened(Format::F32), Format::F32)))
            }),
            Arithmetic::Fp8 => self.multiply(registers, kept, term, |a, b, c| fp8_dot(a, b, c, result)),
        };
        self.result.scatter(&matrix)
    }

    /// Applies `dot` to each row of A, column of B and element of C.
    #[inline(always)]
    fn multiply<T: Copy + Default>(
        &self,
        registers: [&[Register]; 3],
        kept: Option<&[usize]>,
        decode: impl Fn(Element, u64) -> T,
        dot: impl Fn(&[T], &[T], T) -> u64,
    ) -> Vec<u64> {
        let [a, b, c] =
            [0, 1, 2].map(|i| self.sources[i].gather(registers[i], |bits| decode(self.sources[i].element, bits)));
        let (Shape { m, n, k }, length) = (self.shape, self.sources[0].columns);
        let (mut matrix, mut picked) = (Vec::with_capacity(c.len()), Vec::new());
        for (row, a) in a.chunks_exact(length).enumerate() {
            for column in 0..n {
                let mut b = &b[(row / m * n + column) * k..][..k];
                if let Some(kept) = kept {
                    picked.clear();
                    picked.extend(kept[row * length..][..length].iter().map(|&index| b[index]));
                    b = &picked;
                }
                matrix.push(dot(a, b, c[row * n + column]));
            }
        }
        matrix
    }
}

#[inline(always)]
fn integer(element: Element, bits: u64) -> i64 {
    Width::new(element.bits() as u32, matches!(element, Element::Integer { signed: true, .. })).extend(bits) as i64
}

#[inline(always)]
fn term(element: Element, bits: u64) -> Term {
    match element {
        Element::Float(Format::TF32) => Term::new(Format::TF32, bits >> 13),
        Element::Float(format @ Format::E4M3) => Term::new(format, bits).widened(Format::F16),
        Element::Float(format) => Term::new(format, bits),
        Element::Integer { .. } => Term::default(),
    }
}
