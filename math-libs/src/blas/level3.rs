//! Routines of matrices, but for the general product. One with its matrix on the right works on the transposes.

use super::call::{Api, Call, Transpose};
use super::gemm::Batching;
use super::kernels::{Elementwise, Product, Solve};
use super::matrix::{Matrix, Structure, UNLIMITED};
use super::number::Scalar;
use crate::{Failure, Result};

fn on_side(is_right: bool) -> Transpose {
    if is_right { Transpose::Yes } else { Transpose::No }
}

pub(super) fn symm(call: &mut Call) -> Result {
    let (side, upper) = (on_side(call.is_right()?), call.is_upper()?);
    let [rows, columns] = [call.size("m")?, call.size("n")?];
    let [m, n] = side.sizes([rows, columns]);
    let alpha = call.scalar()?;
    let a = call.matrix("lda", m)?.with(Structure { symmetric: true, ..Structure::triangle(upper, UNLIMITED) });
    let (b, beta, c) = (call.matrix("ldb", rows)?, call.scalar()?, call.matrix("ldc", rows)?);
    Product::new([m, n, m], alpha, [a, side.apply(b)], beta, side.apply(c)).run(call.device)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terms {
    /// A times its own transpose.
    Square,
    /// A times the transpose of B.
    One,
    /// That, and its transpose.
    Both,
}

pub(super) fn rank_update(call: &mut Call, terms: Terms) -> Result {
    let (upper, transpose, n, k) = (call.is_upper()?, call.transpose()?, call.size("n")?, call.size("k")?);
    let (alpha, a) = (call.scalar()?, call.operand("lda", transpose, [n, k])?);
    let b = if terms == Terms::Square { a } else { call.operand("ldb", transpose, [n, k])? };
    let (beta, c) = (call.scalar()?, call.matrix("ldc", n)?.with(Structure::triangle(upper, UNLIMITED)));
    Product::new([n, n, k], alpha, [a, b.transposed()], beta, c).run(call.device)?;
    if terms == Terms::Both {
        Product::new([n, n, k], alpha, [b, a.transposed()], call.constant(1.0), c).run(call.device)?;
    }
    Ok(())
}

/// The arguments that `trmm` and `trsm` share, with the triangle on the left.
fn triangular(call: &mut Call, batching: Batching) -> Result<(Solve, Transpose)> {
    let (side, upper, transpose, unit_diagonal) =
        (on_side(call.is_right()?), call.is_upper()?, call.transpose()?, call.is_unit()?);
    let sizes = side.sizes([call.size("m")?, call.size("n")?]);
    let alpha = call.scalar()?;
    let a = call.matrix("lda", sizes[0])?.with(Structure { unit_diagonal, ..Structure::triangle(upper, UNLIMITED) });
    let triangle = batching.apply(call, side.apply(transpose.apply(a)));
    let b = call.operand("ldb", side, sizes).map(|b| batching.apply(call, b))?;
    Ok((Solve { sizes, count: batching.count(call)?, alpha, triangle, b }, side))
}

pub(super) fn trsm(call: &mut Call, batching: Batching) -> Result {
    triangular(call, batching)?.0.run(call.device)
}

pub(super) fn trmm(call: &mut Call) -> Result {
    let (Solve { sizes: [m, n], alpha, triangle, b, .. }, side) = triangular(call, Batching::None)?;
    let c = if call.api == Api::Legacy { b } else { call.operand("ldc", side, [m, n])? };
    if c.address == b.address {
        return multiply_in_place(call, [m, n], alpha, triangle, b);
    }
    Product::new([m, n, m], alpha, [triangle, b], call.constant(0.0), c).run(call.device)
}

/// B = alpha A B, through a copy of B.
pub(super) fn multiply_in_place(call: &mut Call, [m, n]: [i64; 2], alpha: Scalar, a: Matrix, b: Matrix) -> Result {
    let zero = call.constant(0.0);
    call.device.with_scratch(m.saturating_mul(n).saturating_mul(b.ty.bytes()) as u64, |device, address| {
        let copy = Matrix::column_major(b.ty, address, m);
        Elementwise::Copy { from: b, to: copy }.run(device, m, n)?;
        Product::new([m, n, m], alpha, [a, copy], zero, b).run(device)
    })
}

pub(super) fn geam(call: &mut Call) -> Result {
    let (transposes, sizes) = ([call.transpose()?, call.transpose()?], [call.size("m")?, call.size("n")?]);
    let (alpha, a) = (call.scalar()?, call.operand("lda", transposes[0], sizes)?);
    let (beta, b) = (call.scalar()?, call.operand("ldb", transposes[1], sizes)?);
    let c = call.matrix("ldc", sizes[0])?;
    if [a, b].iter().any(|source| source.address == c.address && source.strides != c.strides) {
        return Err(Failure::Invalid(
            "C may be A or B only if that is not transposed and has C's leading dimension".to_owned(),
        ));
    }
    Elementwise::Sum([alpha, beta], [a, b, c]).run(call.device, sizes[0], sizes[1])
}

pub(super) fn dgmm(call: &mut Call) -> Result {
    let (side, sizes) = (on_side(call.is_right()?), [call.size("m")?, call.size("n")?]);
    let (a, x, c) = (call.matrix("lda", sizes[0])?, call.vector(side.sizes(sizes)[0]), call.matrix("ldc", sizes[0])?);
    Elementwise::Times([call.constant(1.0), call.constant(0.0)], [a, side.apply(x), c]).run(
        call.device,
        sizes[0],
        sizes[1],
    )
}
