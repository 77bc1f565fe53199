//! C = alpha A B + beta C: through tiles in shared memory, or as a matrix times a vector.

use crate::Result;
use crate::blas::matrix::{Matrix, MatrixCode};
use crate::blas::number::{Arithmetic, Scalar, Type, Value};
use crate::device::Device;
use crate::ptx::{Ptx, Reg, THREADS, pieces};

/// A block is a square of threads with this side, and takes this many steps along k between barriers.
const SIDE: i64 = 16;

#[derive(Clone, Copy)]
pub(in crate::blas) struct Product {
    /// m, n and k.
    pub sizes: [i64; 3],
    pub count: i64,
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// The type of a scalar that lies in device memory.
    pub scalar_type: Type,
}

/// A product's operands, for the part of C that a block computes.
struct Code<'a> {
    math: Arithmetic<'a>,
    sizes: [Reg; 3],
    /// The first row and column of that part.
    origin: [Reg; 2],
    /// A, B transposed, and C.
    matrices: [MatrixCode<'a>; 3],
    alpha: Value,
    beta: Value,
}

impl Product {
    pub fn new(sizes: [i64; 3], alpha: Scalar, [a, b]: [Matrix; 2], beta: Scalar, c: Matrix) -> Product {
        Product { sizes, count: 1, a, b, c, alpha, beta, scalar_type: c.ty }
    }

    pub fn run(self, device: &mut Device) -> Result {
        let [m, n, _] = self.sizes;
        let most = if self.a.ty.is_complex() { 2 } else { 4 };
        let side = |size: i64| SIDE * (pieces(size, SIDE).min(most) as u64).next_power_of_two() as i64;
        let tile = if n == 1 { [if self.a.runs_down() { 32 } else { 8 }, 1] } else { [side(m), side(n)] };
        let tiles = [pieces(m, tile[0]), pieces(n, tile[1])];
        let matrices = [self.a, self.b.transposed(), self.c];
        let mut words: Vec<u64> = [&self.sizes[..], &tiles].concat().into_iter().map(|size| size as u64).collect();
        words.extend(
            matrices.iter().flat_map(|matrix| matrix.words()).chain(self.alpha.words()).chain(self.beta.words()),
        );

        let [a, b, c] = matrices.map(Matrix::tag);
        let [order_a, order_b] =
            [self.a.runs_down(), !matrices[1].runs_down()].map(|plain| if plain { 'n' } else { 't' });
        let (letter, kind) = (self.scalar_type.letter(), if n == 1 { "gemv" } else { "gemm" });
        let name = format!("{letter}{kind}_{}x{}_{order_a}{order_b}_{a}_{b}_{c}", tile[0], tile[1]);
        device.launch(&name, tiles[0].saturating_mul(tiles[1]).saturating_mul(self.count), &words, |p: &Ptx| {
            let math = Arithmetic::new(p, self.scalar_type);
            let [m, n, k, tiles_down, tiles_across] = p.parameters();
            p.for_each_piece(|piece| {
                let (rest, down) = p.divide(piece, tiles_down);
                let (member, across) = p.divide(rest, tiles_across);
                let origin = [p.mad(down, tile[0], 0), p.mad(across, tile[1], 0)];
                let codes = matrices.map(|matrix| matrix.code(math, member));
                let (alpha, beta) = (math.scalar(self.scalar_type), math.scalar(self.scalar_type));
                // With an alpha of zero, A and B are not read.
                let sizes = [m, n, p.select(math.is_nonzero(alpha), k, 0)];
                let code = Code { math, sizes, origin, matrices: codes, alpha, beta };
                match tile {
                    [rows, 1] => code.by_rows(rows, self.a.runs_down()),
                    _ => code.by_tiles(tile, [0, 1].map(|side| matrices[side].runs_down())),
                }
            });
        })
    }
}

impl Code<'_> {
    /// Each thread sums a small grid of elements in registers, from tiles of A and B that the block loads together.
    fn by_tiles(&self, tile: [i64; 2], runs_down: [bool; 2]) {
        let (math, p, bytes) = (self.math, self.math.p, self.math.ty.bytes());
        let (high, low) = p.split(p.special("%tid.x"), SIDE);
        let own = [low, high];
        // The padding spreads a transposing store over the banks.
        let pitch = tile.map(|length| (length + 1) * bytes);
        let shared = pitch.map(|pitch| p.shared(SIDE * pitch));
        let offsets = |side: usize| (0..tile[side]).step_by(SIDE as usize);
        let sums: Vec<Vec<Value>> = offsets(0).map(|_| offsets(1).map(|_| math.constant(0.0)).collect()).collect();
        let reading = [0, 1].map(|side| p.mad(own[side], bytes, shared[side]));
        // Neighbouring threads load neighbouring elements.
        let loading = [0, 1].map(|side| {
            let (index, depth) = if runs_down[side] { (low, high) } else { (high, low) };
            (p.add(self.origin[side], index), depth, p.mad(depth, pitch[side], p.mad(index, bytes, shared[side])))
        });

        p.repeat(0, self.sizes[2], SIDE, |start| {
            for (side, (first, depth, place)) in loading.into_iter().enumerate() {
                let depth = p.add(start, depth);
                let is_shallow = p.test(depth, "lt", self.sizes[2]);
                for offset in offsets(side) {
                    let index = p.add(first, offset);
                    let value = self.matrices[side]
                        .load_if(p.and(is_shallow, p.test(index, "lt", self.sizes[side])), [index, depth]);
                    math.store("shared", math.ty, place, offset * bytes, value);
                }
            }
            p.barrier();
            for step in 0..SIDE {
                let [column, row] = [0, 1].map(|side| {
                    let load =
                        |offset| math.load("shared", math.ty, reading[side], step * pitch[side] + offset * bytes);
                    offsets(side).map(load).collect::<Vec<Value>>()
                });
                for (sums, &a) in sums.iter().zip(&column) {
                    sums.iter().zip(&row).for_each(|(&sum, &b)| math.accumulate(sum, a, b));
                }
            }
            p.barrier();
        });

        let first = [0, 1].map(|side| p.add(self.origin[side], own[side]));
        for (down, sums) in offsets(0).zip(&sums) {
            for (across, &sum) in offsets(1).zip(sums) {
                self.finish([p.add(first[0], down), p.add(first[1], across)], sum);
            }
        }
    }

    /// Several threads share each of `rows` rows, and one of them adds up their sums.
    fn by_rows(&self, rows: i64, runs_down: bool) {
        let (math, p, bytes, sharers) = (self.math, self.math.p, self.math.ty.bytes(), THREADS / rows);
        let (high, low) = p.split(p.special("%tid.x"), if runs_down { rows } else { sharers });
        let (own, sharer) = if runs_down { (low, high) } else { (high, low) };
        let (row, column, sum) = (p.add(self.origin[0], own), self.origin[1], math.constant(0.0));
        p.when(p.test(row, "lt", self.sizes[0]), || {
            p.repeat(sharer, self.sizes[2], sharers, |depth| {
                math.accumulate(sum, self.matrices[0].load([row, depth]), self.matrices[1].load([column, depth]));
            });
        });
        let sums = p.mad(own, (sharers + 1) * bytes, p.shared(rows * (sharers + 1) * bytes));
        math.store("shared", math.ty, p.mad(sharer, bytes, sums), 0, sum);
        p.barrier();
        p.when(p.test(sharer, "eq", 0), || {
            let others = (1..sharers).map(|other| math.load("shared", math.ty, sums, other * bytes));
            self.finish([row, column], others.fold(sum, |total, other| math.sum(total, other)));
        });
        p.barrier();
    }

    /// With a beta of zero, C is not read.
    fn finish(&self, at: [Reg; 2], sum: Value) {
        let (math, p, c) = (self.math, self.math.p, &self.matrices[2]);
        p.when(p.and(p.test(at[0], "lt", self.sizes[0]), p.test(at[1], "lt", self.sizes[1])), || {
            let result = math.product(self.alpha, sum);
            p.when(math.is_nonzero(self.beta), || math.accumulate(result, self.beta, c.load(at)));
            c.store(at, result);
        });
    }
}
