//! Solves T X = alpha B in place by substitution, for a real triangular T. A block takes one column of B.

use crate::Result;
use crate::blas::matrix::Matrix;
use crate::blas::number::{Arithmetic, Scalar, Value};
use crate::device::Device;
use crate::ptx::THREADS;

pub(in crate::blas) struct Solve {
    /// Of B.
    pub sizes: [i64; 2],
    pub count: i64,
    pub alpha: Scalar,
    pub triangle: Matrix,
    pub b: Matrix,
}

impl Solve {
    pub fn run(self, device: &mut Device) -> Result {
        let is_lower = self.triangle.structure.is_some_and(|structure| structure.band[1] == 0);
        let mut words = vec![self.sizes[0] as u64, self.sizes[1] as u64, is_lower.into()];
        words.extend(self.alpha.words().into_iter().chain(self.triangle.words()).chain(self.b.words()));
        let columns = if self.sizes[0] == 0 { 0 } else { self.sizes[1].saturating_mul(self.count) };
        device.launch(&format!("{}trsm", self.b.ty.letter()), columns, &words, |p| {
            let (math, thread) = (Arithmetic::new(p, self.b.ty), p.special("%tid.x"));
            let [rows, columns, is_lower] = p.parameters();
            let (alpha, is_lower, last) = (math.scalar(self.b.ty), p.test(is_lower, "ne", 0), p.sub(rows, 1));
            let row_of = |step| p.select(is_lower, step, p.sub(last, step));
            p.for_each_piece(|piece| {
                let (member, column) = p.divide(piece, columns);
                let (triangle, b) = (self.triangle.code(math, member), self.b.code(math, member));
                let is_nonzero = math.is_nonzero(alpha);
                p.repeat(thread, rows, THREADS, |row| {
                    b.store([row, column], math.product(alpha, b.load_if(is_nonzero, [row, column])))
                });
                p.repeat(0, p.select(is_nonzero, rows, 0), 1, |step| {
                    let pivot = row_of(step);
                    p.barrier();
                    let x = math.op("div.rn", &[&b.load([pivot, column]).0, &triangle.load([pivot, pivot]).0]);
                    p.barrier();
                    p.when(p.test(thread, "eq", 0), || b.store([pivot, column], Value::real(x)));
                    let minus_x = Value::real(math.op("neg", &[&x]));
                    p.repeat(p.add(p.add(step, 1), thread), rows, THREADS, |later| {
                        let row = row_of(later);
                        let rest = b.load([row, column]);
                        math.accumulate(rest, triangle.load([row, pivot]), minus_x);
                        b.store([row, column], rest);
                    });
                });
            });
        })
    }
}
