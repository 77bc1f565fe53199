//! One view for every vector and matrix of BLAS: full, transposed, triangular, symmetric, banded, packed or batched.

use super::number::{Arithmetic, Type, Value};
use crate::ptx::Reg;

/// Farther from the main diagonal than any element.
pub(super) const UNLIMITED: i64 = 1 << 40;

/// Element (i, j) is number `offset + i * strides[0] + j * strides[1]` from the address.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub ty: Type,
    pub address: u64,
    pub offset: i64,
    pub strides: [i64; 2],
    pub batch: Batch,
    pub conjugated: bool,
    pub structure: Option<Structure>,
}

#[derive(Clone, Copy)]
pub(super) enum Batch {
    /// This many elements apart.
    Strided(i64),
    /// The address is that of an array of addresses.
    Pointers,
}

/// A matrix of which only a band is stored.
#[derive(Clone, Copy, Default)]
pub(super) struct Structure {
    /// How many diagonals are stored below and above the main one.
    pub band: [i64; 2],
    /// For packed storage: an element's number has these multiples of i(i-1)/2 and j(j-1)/2 besides.
    pub curvature: [i64; 2],
    /// Whether the rest mirrors the band, and is not zero.
    pub symmetric: bool,
    pub unit_diagonal: bool,
}

impl Structure {
    /// One triangle, or `width` diagonals of it beside the main one.
    pub fn triangle(upper: bool, width: i64) -> Structure {
        Structure { band: if upper { [0, width] } else { [width, 0] }, ..Structure::default() }
    }
}

impl Matrix {
    pub fn column_major(ty: Type, address: u64, leading: i64) -> Matrix {
        Matrix {
            ty,
            address,
            offset: 0,
            strides: [1, leading],
            batch: Batch::Strided(0),
            conjugated: false,
            structure: None,
        }
    }

    /// A column, repeated in every column. With a negative increment it starts at its far end.
    pub fn vector(ty: Type, address: u64, length: i64, increment: i64) -> Matrix {
        let offset = (1 - length).wrapping_mul(increment.min(0));
        Matrix { offset, strides: [increment, 0], ..Matrix::column_major(ty, address, 0) }
    }

    pub fn with(self, structure: Structure) -> Matrix {
        Matrix { structure: Some(structure), ..self }
    }

    /// Band storage, in which each diagonal is a row of the array.
    pub fn banded(self, structure: Structure) -> Matrix {
        Matrix { offset: structure.band[1], strides: [1, self.strides[1] - 1], ..self.with(structure) }
    }

    /// Packed storage of a triangle of `n` columns.
    pub fn packed(self, n: i64, structure: Structure) -> Matrix {
        let (stride, curvature) = if structure.band[0] == 0 { (1, 1) } else { (n - 1, -1) };
        Matrix { strides: [1, stride], ..self.with(Structure { curvature: [0, curvature], ..structure }) }
    }

    pub fn transposed(self) -> Matrix {
        let swap = |[a, b]: [i64; 2]| [b, a];
        let structure = self.structure.map(|s| Structure { band: swap(s.band), curvature: swap(s.curvature), ..s });
        Matrix { strides: swap(self.strides), structure, ..self }
    }

    /// Whether neighbours in a column lie closer together than those in a row.
    pub fn runs_down(self) -> bool {
        self.strides[0].unsigned_abs() <= self.strides[1].unsigned_abs()
    }

    /// What a kernel's code depends on, for its name.
    pub fn tag(self) -> String {
        format!("{}{}", self.ty.letter(), if self.structure.is_some() { "b" } else { "" })
    }

    pub fn words(self) -> Vec<u64> {
        let bytes = |elements: i64| elements.wrapping_mul(self.ty.bytes());
        let (stride, indirect) = if let Batch::Strided(stride) = self.batch { (bytes(stride), 0) } else { (8, 1) };
        let [down, across] = self.strides.map(bytes);
        let mut words =
            vec![self.address as i64, stride, indirect, bytes(self.offset), down, across, self.conjugated.into()];
        if let Some(Structure { band, curvature, symmetric, unit_diagonal }) = self.structure {
            words.extend([
                -band[0],
                band[1],
                bytes(curvature[0]),
                bytes(curvature[1]),
                symmetric.into(),
                unit_diagonal.into(),
            ]);
        }
        words.into_iter().map(|word| word as u64).collect()
    }

    /// Writes the code that reads [`Self::words`], for one member of the batch.
    pub fn code<'a>(self, math: Arithmetic<'a>, member: impl std::fmt::Display) -> MatrixCode<'a> {
        let p = math.p;
        let [address, stride, indirect, offset, down, across, conjugated] = p.parameters();
        let start = p.mad(stride, member, address);
        p.when(p.test(indirect, "ne", 0), || p.set(start, "ld.global.u64", &[&format!("[{start}]")]));
        let structure = self.structure.map(|_| {
            let [lowest, highest, curve_down, curve_across, symmetric, unit] = p.parameters();
            let (symmetric, unit_diagonal) = (p.test(symmetric, "ne", 0), p.test(unit, "ne", 0));
            StructureCode { lowest, highest, curvature: [curve_down, curve_across], symmetric, unit_diagonal }
        });
        let conjugated = self.ty.is_complex().then(|| p.test(conjugated, "ne", 0));
        MatrixCode { math, ty: self.ty, start: p.add(start, offset), strides: [down, across], conjugated, structure }
    }
}

#[derive(Clone, Copy)]
struct StructureCode {
    /// The range of j - i that is stored.
    lowest: Reg,
    highest: Reg,
    curvature: [Reg; 2],
    symmetric: Reg,
    unit_diagonal: Reg,
}

/// A [`Matrix`] inside a kernel.
pub(super) struct MatrixCode<'a> {
    math: Arithmetic<'a>,
    ty: Type,
    start: Reg,
    strides: [Reg; 2],
    conjugated: Option<Reg>,
    structure: Option<StructureCode>,
}

impl MatrixCode<'_> {
    fn address(&self, at: [Reg; 2]) -> Reg {
        let p = self.math.p;
        let linear = p.mad(at[1], self.strides[1], p.mad(at[0], self.strides[0], self.start));
        self.structure.iter().flat_map(|s| s.curvature.into_iter().zip(at)).fold(
            linear,
            |address, (curvature, index)| {
                let triangular = p.op("shr.s64", &[&p.op("mul.lo.s64", &[&index, &p.sub(index, 1)]), &1]);
                p.mad(triangular, curvature, address)
            },
        )
    }

    fn is_stored(&self, s: StructureCode, [i, j]: [Reg; 2]) -> Reg {
        let p = self.math.p;
        let diagonal = p.sub(j, i);
        p.and(p.test(diagonal, "ge", s.lowest), p.test(diagonal, "le", s.highest))
    }

    pub fn load(&self, [i, j]: [Reg; 2]) -> Value {
        let (math, p) = (self.math, self.math.p);
        let load = |at| {
            let value = math.load("global", self.ty, self.address(at), 0);
            self.conjugated.map_or(value, |conjugated| math.conjugate_if(conjugated, value))
        };
        let Some(s) = self.structure else { return load([i, j]) };
        let mirrored = p.and(s.symmetric, p.not(self.is_stored(s, [i, j])));
        let at = [p.select(mirrored, j, i), p.select(mirrored, i, j)];
        let (value, is_unit) = (math.constant(0.0), p.and(s.unit_diagonal, p.test(i, "eq", j)));
        p.when(is_unit, || math.assign(value, math.constant(1.0)));
        p.when(p.and(self.is_stored(s, at), p.not(is_unit)), || math.assign(value, load(at)));
        value
    }

    /// Gives zero, and reads nothing, unless `condition` holds.
    pub fn load_if(&self, condition: Reg, at: [Reg; 2]) -> Value {
        let value = self.math.constant(0.0);
        self.math.p.when(condition, || self.math.assign(value, self.load(at)));
        value
    }

    /// Does nothing for an element that is not stored.
    pub fn store(&self, at: [Reg; 2], value: Value) {
        let store = || self.math.store("global", self.ty, self.address(at), 0, value);
        match self.structure {
            Some(s) => self.math.p.when(self.is_stored(s, at), store),
            None => store(),
        }
    }
}
