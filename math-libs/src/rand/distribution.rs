//! From random words to uniform, normal and log-normal numbers. Normal ones come in pairs, by Box and Muller's method.

use super::functions::Floats;
use crate::ptx::{Ptx, Reg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Words,
    Uniform,
    Normal,
    LogNormal,
}

#[derive(Clone, Copy)]
pub(super) struct Distribution {
    pub shape: Shape,
    pub is_double: bool,
}

impl Distribution {
    pub fn name(self) -> String {
        format!("{:?}{}", self.shape, 8 * self.bytes())
    }

    pub fn bytes(self) -> i64 {
        if self.is_double { 8 } else { 4 }
    }

    /// How many numbers one sample gives.
    pub fn outputs(self) -> i64 {
        if matches!(self.shape, Shape::Words | Shape::Uniform) { 1 } else { 2 }
    }

    /// `moments` are the parameter words of the mean and the deviation.
    pub fn sample(self, p: &Ptx, draw: impl Fn() -> Reg, moments: [Reg; 2]) -> Vec<Reg> {
        let f = Floats { p, is_double: self.is_double };
        // In (0, 1]: the middle of one of 2^32 or 2^53 equal steps, rounded.
        let uniform = || {
            let (steps, step) = if self.is_double {
                let [low, high] = [draw(), draw()].map(|word| p.op("cvt.u64.u32", &[&word]));
                (p.op("cvt.rn.f64.u64", &[&p.op("xor.b64", &[&low, &p.op("shl.b64", &[&high, &21])])]), 0.5f64.powi(53))
            } else {
                (p.op("cvt.rn.f32.u32", &[&draw()]), 0.5f64.powi(32))
            };
            f.op("fma.rn", &[&steps, &f.literal(step), &f.literal(step / 2.0)])
        };
        match self.shape {
            Shape::Words => vec![draw()],
            Shape::Uniform => vec![uniform()],
            Shape::Normal | Shape::LogNormal => {
                let [mean, deviation] =
                    moments.map(|word| if self.is_double { word } else { p.op("cvt.u32.u64", &[&word]) });
                let radius = f.op("sqrt.rn", &[&f.times(f.log(uniform()), -2.0)]);
                let normal = |side: Reg| f.op("fma.rn", &[&f.op("mul.rn", &[&side, &radius]), &deviation, &mean]);
                let pair = f.sine_and_cosine(uniform()).map(normal);
                pair.map(|value| if self.shape == Shape::Normal { value } else { f.exp(value) }).into()
            }
        }
    }
}
