//! Routines of a matrix and vectors.

use super::call::{Call, Transpose};
use super::gemm::Batching;
use super::kernels::{Elementwise, Product, Solve};
use super::level3::multiply_in_place;
use super::matrix::{Matrix, Structure, UNLIMITED};
use crate::Result;

/// How one triangle of a square matrix is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    Full,
    Band,
    Packed,
}

impl Storage {
    /// Reads n, and for a band its width.
    fn sizes(self, call: &mut Call, upper: bool) -> Result<(i64, Structure)> {
        let n = call.size("n")?;
        Ok((n, Structure::triangle(upper, if self == Storage::Band { call.size("k")? } else { UNLIMITED })))
    }

    fn matrix(self, call: &mut Call, n: i64, structure: Structure) -> Result<Matrix> {
        Ok(match self {
            Storage::Full => call.matrix("lda", n)?.with(structure),
            Storage::Band => call
                .matrix("lda", structure.band[0].saturating_add(structure.band[1]).saturating_add(1))?
                .banded(structure),
            Storage::Packed => Matrix::column_major(call.ty, call.arguments.word(), 0).packed(n, structure),
        })
    }
}

/// y = alpha A x + beta y, from the arguments that start at alpha. An empty A leaves y as it is.
fn times_vector(
    call: &mut Call,
    [m, k]: [i64; 2],
    batching: Batching,
    matrix: impl FnOnce(&mut Call) -> Result<Matrix>,
) -> Result {
    let alpha = call.scalar()?;
    let a = matrix(call).map(|a| batching.apply(call, a))?;
    // Unlike the reference BLAS, cuBLAS lets x have an increment of zero.
    let x = call.vector(k);
    let x = batching.apply(call, x);
    let beta = call.scalar()?;
    let y = call.moving_vector(m).map(|y| batching.apply(call, y))?;
    let count = batching.count(call)?;
    Product { count: if k == 0 { 0 } else { count }, ..Product::new([m, 1, k], alpha, [a, x], beta, y) }
        .run(call.device)
}

fn general_sizes(call: &mut Call) -> Result<(Transpose, [i64; 2])> {
    let transpose = call.transpose()?;
    Ok((transpose, transpose.sizes([call.size("m")?, call.size("n")?])))
}

pub(super) fn gemv(call: &mut Call, batching: Batching) -> Result {
    let (transpose, sizes) = general_sizes(call)?;
    times_vector(call, sizes, batching, |call| call.operand("lda", transpose, sizes))
}

pub(super) fn gbmv(call: &mut Call) -> Result {
    let (transpose, sizes) = general_sizes(call)?;
    let structure = Structure { band: [call.size("kl")?, call.size("ku")?], ..Structure::default() };
    times_vector(call, sizes, Batching::None, |call| Ok(transpose.apply(Storage::Band.matrix(call, 0, structure)?)))
}

/// `symv`, `sbmv` and `spmv`.
pub(super) fn symmetric_product(call: &mut Call, storage: Storage) -> Result {
    let upper = call.is_upper()?;
    let (n, structure) = storage.sizes(call, upper)?;
    times_vector(call, [n, n], Batching::None, |call| {
        storage.matrix(call, n, Structure { symmetric: true, ..structure })
    })
}

/// `trmv`, `tbmv` and `tpmv`, or `trsv`, `tbsv` and `tpsv`.
pub(super) fn triangular(call: &mut Call, storage: Storage, solves: bool) -> Result {
    let (upper, transpose, unit_diagonal) = (call.is_upper()?, call.transpose()?, call.is_unit()?);
    let (n, structure) = storage.sizes(call, upper)?;
    let triangle = transpose.apply(storage.matrix(call, n, Structure { unit_diagonal, ..structure })?);
    let (x, alpha) = (call.moving_vector(n)?, call.constant(1.0));
    if solves {
        Solve { sizes: [n, 1], count: 1, alpha, triangle, b: x }.run(call.device)
    } else {
        multiply_in_place(call, [n, 1], alpha, triangle, x)
    }
}

pub(super) fn ger(call: &mut Call) -> Result {
    let (m, n) = (call.size("m")?, call.size("n")?);
    let (alpha, x, y, a) = (call.scalar()?, call.moving_vector(m)?, call.moving_vector(n)?, call.matrix("lda", m)?);
    Elementwise::Times([alpha, call.constant(1.0)], [x, y.transposed(), a]).run(call.device, m, n)
}

/// `syr` and `spr`, or with two vectors `syr2` and `spr2`.
pub(super) fn symmetric_update(call: &mut Call, storage: Storage, has_two: bool) -> Result {
    let upper = call.is_upper()?;
    let (n, structure) = storage.sizes(call, upper)?;
    let (alpha, x) = (call.scalar()?, call.moving_vector(n)?);
    let y = if has_two { call.moving_vector(n)? } else { x };
    let (a, scalars) = (storage.matrix(call, n, structure)?, [alpha, call.constant(1.0)]);
    let mut terms = [(x, y), (y, x)].into_iter().take(1 + usize::from(has_two));
    terms
        .try_for_each(|(column, row)| Elementwise::Times(scalars, [column, row.transposed(), a]).run(call.device, n, n))
}
