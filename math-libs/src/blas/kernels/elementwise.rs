//! Kernels in which each thread computes one element from those at the same position.

use crate::Result;
use crate::blas::matrix::Matrix;
use crate::blas::number::{Arithmetic, Scalar};
use crate::device::Device;
use crate::ptx::{THREADS, pieces};

#[derive(Clone, Copy)]
pub(in crate::blas) enum Elementwise {
    Copy {
        from: Matrix,
        to: Matrix,
    },
    Swap([Matrix; 2]),
    /// X = alpha X
    Scale(Scalar, Matrix),
    /// C = alpha A + beta B, of `[A, B, C]`. A matrix whose factor is zero is not read.
    Sum([Scalar; 2], [Matrix; 3]),
    /// C = alpha A B + beta C, likewise, with a product of elements.
    Times([Scalar; 2], [Matrix; 3]),
    /// Multiplies each pair of elements by a matrix of two rows, given row by row.
    Rotate([Scalar; 4], [Matrix; 2]),
}

impl Elementwise {
    pub fn run(self, device: &mut Device, rows: i64, columns: i64) -> Result {
        let (verb, scalars, matrices): (_, &[Scalar], &[Matrix]) = match &self {
            Elementwise::Copy { from, to } => ("copy", &[], &[*from, *to]),
            Elementwise::Swap(matrices) => ("swap", &[], matrices),
            Elementwise::Scale(alpha, x) => ("scale", &[*alpha], &[*x]),
            Elementwise::Sum(scalars, matrices) => ("sum", scalars, matrices),
            Elementwise::Times(scalars, matrices) => ("times", scalars, matrices),
            Elementwise::Rotate(scalars, matrices) => ("rotate", scalars, matrices),
        };
        let (ty, count) = (matrices[0].ty, rows.max(0).saturating_mul(columns));
        let mut words = vec![rows as u64, count as u64];
        words.extend(
            scalars.iter().flat_map(|scalar| scalar.words()).chain(matrices.iter().flat_map(|matrix| matrix.words())),
        );
        let tags: Vec<String> = matrices.iter().map(|matrix| matrix.tag()).collect();
        let name = format!("{verb}_{}_{}", if columns == 1 { "vector" } else { "matrix" }, tags.join("_"));
        device.launch(&name, pieces(count, THREADS), &words, |p| {
            let math = Arithmetic::new(p, ty);
            let [rows, count] = p.parameters();
            let s: Vec<_> = scalars.iter().map(|_| math.scalar(ty)).collect();
            let m: Vec<_> = matrices.iter().map(|matrix| matrix.code(math, 0)).collect();
            p.for_each_piece(|piece| {
                let index = p.mad(piece, THREADS, p.special("%tid.x"));
                let (column, row) = if columns == 1 { (p.op("mov.b64", &[&0]), index) } else { p.divide(index, rows) };
                let at = [row, column];
                let term = |scalar: usize, matrix: usize| m[matrix].load_if(math.is_nonzero(s[scalar]), at);
                let combine = |[alpha, beta]: [usize; 2], a, b| {
                    let sum = math.product(s[beta], b);
                    math.accumulate(sum, s[alpha], a);
                    sum
                };
                p.when(p.test(index, "lt", count), || match self {
                    Elementwise::Copy { .. } => m[1].store(at, m[0].load(at)),
                    Elementwise::Scale(..) => m[0].store(at, math.product(s[0], m[0].load(at))),
                    Elementwise::Sum(..) => m[2].store(at, combine([0, 1], term(0, 0), term(1, 1))),
                    Elementwise::Times(..) => {
                        m[2].store(at, combine([0, 1], math.product(term(0, 0), term(0, 1)), term(1, 2)))
                    }
                    Elementwise::Swap(_) | Elementwise::Rotate(..) => {
                        let (x, y) = (m[0].load(at), m[1].load(at));
                        let (x, y) = if s.is_empty() { (y, x) } else { (combine([0, 1], x, y), combine([2, 3], x, y)) };
                        m[0].store(at, x);
                        m[1].store(at, y);
                    }
                });
            });
        })
    }
}
