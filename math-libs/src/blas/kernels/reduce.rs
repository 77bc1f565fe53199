//! From real vectors to one number. Blocks reduce their shares, and a second launch reduces what they leave, so the
//! order of the sums is fixed.

use crate::Result;
use crate::blas::matrix::Matrix;
use crate::blas::number::{Arithmetic, Type, Value};
use crate::device::Device;
use crate::ptx::{Reg, THREADS, pieces};

/// A block takes at least this many elements.
const SHARE: i64 = 8 * THREADS;

/// A partial result: a number, and at byte 8 its index.
const PARTIAL_BYTES: i64 = 16;

#[derive(Clone, Copy)]
pub(in crate::blas) enum Reduction {
    Dot(Matrix),
    Magnitudes,
    Norm,
    /// The position, from 1, of the first greatest or least magnitude, as an integer of so many bytes.
    Position {
        of_greatest: bool,
        bytes: usize,
    },
    /// The greatest magnitude, by which a norm scales its elements so that their squares stay in range.
    Greatest,
}

impl Reduction {
    /// Leaves the result at a device address. The length is positive.
    pub fn run(self, device: &mut Device, x: Matrix, length: i64, result: u64) -> Result {
        let blocks = pieces(length, SHARE).min(THREADS);
        device.with_scratch((PARTIAL_BYTES * (blocks + 1)) as u64, |device, greatest| {
            let partials = greatest + PARTIAL_BYTES as u64;
            if let Reduction::Norm = self {
                Reduction::Greatest.run(device, x, length, greatest)?;
            }
            let mut pass = |reads_vector: bool, length: i64, blocks: i64| {
                let pass = Pass { reduction: self, x, reads_vector, is_last: blocks == 1 };
                pass.run(device, blocks, [length as u64, partials, greatest, result])
            };
            pass(true, length, blocks)?;
            if blocks > 1 { pass(false, blocks, 1) } else { Ok(()) }
        })
    }

    /// The comparison that a better magnitude passes, if the reduction is a search.
    fn relation(self) -> Option<&'static str> {
        match self {
            Reduction::Position { of_greatest: false, .. } => Some("setp.lt"),
            Reduction::Position { .. } | Reduction::Greatest => Some("setp.gt"),
            _ => None,
        }
    }
}

struct Pass {
    reduction: Reduction,
    x: Matrix,
    reads_vector: bool,
    is_last: bool,
}

/// The best or the sum so far.
#[derive(Clone, Copy)]
struct Partial(Value, Reg);

impl Partial {
    fn load(math: Arithmetic, space: &str, address: Reg, offset: i64) -> Partial {
        let index = math.p.op(&format!("ld.{space}.s64"), &[&format!("[{address}+{}]", offset + 8)]);
        Partial(math.load(space, math.ty, address, offset), index)
    }

    fn store(self, math: Arithmetic, space: &str, address: Reg) {
        math.store(space, math.ty, address, 0, self.0);
        math.p.line(format_args!("st.{space}.s64 [{address}+8], {};", self.1));
    }

    fn absorb(self, math: Arithmetic, relation: Option<&str>, other: Partial) {
        let Some(relation) = relation else { return math.assign(self.0, math.sum(self.0, other.0)) };
        let (p, pair): (_, [crate::ptx::Operand; 2]) = (math.p, [&other.0.0, &self.0.0]);
        let is_earlier = p.and(math.op("setp.eq", &pair), p.test(other.1, "lt", self.1));
        p.when(p.op("or.pred", &[&math.op(relation, &pair), &is_earlier]), || {
            math.assign(self.0, other.0);
            p.set(self.1, "mov.b64", &[&other.1]);
        });
    }
}

impl Pass {
    fn run(&self, device: &mut Device, blocks: i64, parameters: [u64; 4]) -> Result {
        let (verb, y) = match self.reduction {
            Reduction::Dot(y) => ("dot".to_owned(), y),
            Reduction::Magnitudes => ("asum".to_owned(), self.x),
            Reduction::Norm => ("nrm2".to_owned(), self.x),
            Reduction::Position { of_greatest, bytes } => {
                (format!("{}{}", if of_greatest { "amax" } else { "amin" }, 8 * bytes), self.x)
            }
            Reduction::Greatest => ("greatest".to_owned(), self.x),
        };
        let stage = if !self.reads_vector {
            "_last"
        } else if self.is_last {
            ""
        } else {
            "_first"
        };
        let (ty, relation) = (self.x.ty, self.reduction.relation());
        let words = [&parameters[..], &self.x.words(), &y.words()].concat();
        device.launch(&format!("{}{verb}{stage}", ty.letter()), blocks, &words, |p| {
            let (math, thread, block) = (Arithmetic::new(p, ty), p.special("%tid.x"), p.special("%ctaid.x"));
            let [length, partials, greatest, result] = p.parameters();
            let (x, y, zero) = (self.x.code(math, 0), y.code(math, 0), p.op("mov.b64", &[&0]));
            let scale = matches!(self.reduction, Reduction::Norm).then(|| power_of_two_near(math, greatest));
            let element = |index| {
                let value = x.load([index, zero]);
                match (self.reduction, scale) {
                    (Reduction::Dot(_), _) => math.product(value, y.load([index, zero])),
                    (_, Some(scale)) => {
                        let scaled = Value::real(math.op("div.rn", &[&value.0, &scale]));
                        math.product(scaled, scaled)
                    }
                    _ => Value::real(math.op("abs", &[&value.0])),
                }
            };
            // A search starts from the first element, which wins any tie.
            let own =
                Partial(if relation.is_some() { element(zero) } else { math.constant(0.0) }, p.op("mov.b64", &[&0]));
            p.repeat(p.mad(block, THREADS, thread), length, p.mad(p.special("%nctaid.x"), THREADS, 0), |index| {
                let next = match self.reads_vector {
                    true => Partial(element(index), index),
                    false => Partial::load(math, "global", p.mad(index, PARTIAL_BYTES, partials), 0),
                };
                own.absorb(math, relation, next);
            });
            let cell = p.mad(thread, PARTIAL_BYTES, p.shared(THREADS * PARTIAL_BYTES));
            for half in (0..THREADS.ilog2()).rev().map(|power| 1 << power) {
                p.when(p.test(thread, "lt", 2 * half), || own.store(math, "shared", cell));
                p.barrier();
                p.when(p.test(thread, "lt", half), || {
                    own.absorb(math, relation, Partial::load(math, "shared", cell, half * PARTIAL_BYTES))
                });
            }
            p.when(p.test(thread, "eq", 0), || match (self.reduction, scale) {
                _ if !self.is_last => own.store(math, "global", p.mad(block, PARTIAL_BYTES, partials)),
                (Reduction::Position { bytes, .. }, _) => {
                    p.line(format!("st.global.u{} [{result}], {};", 8 * bytes, p.add(own.1, 1)))
                }
                (_, Some(scale)) => {
                    let norm = math.op("mul", &[&math.op("sqrt.rn", &[&own.0.0]), &scale]);
                    math.store("global", ty, result, 0, Value::real(norm));
                }
                _ => math.store("global", ty, result, 0, own.0),
            });
        })
    }
}

/// A normal power of two near the magnitude at an address, by which division is exact.
fn power_of_two_near(math: Arithmetic, address: Reg) -> Reg {
    let (least, most) =
        if math.ty == Type::F64 { (f64::MIN_POSITIVE, f64::MAX) } else { (f32::MIN_POSITIVE.into(), f32::MAX.into()) };
    let magnitude = math.load("global", math.ty, address, 0).0;
    let normal = math.op("min", &[&math.op("max", &[&magnitude, &math.constant(least).0]), &math.constant(most).0]);
    math.p.op(&format!("and.b{}", math.part_bits()), &[&normal, &math.constant(f64::INFINITY).0])
}
