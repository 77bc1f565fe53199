//! Sobol's quasirandom sequences, with the direction numbers of Joe and Kuo (SIAM J. Sci. Comput. 30, 2008).

use std::sync::LazyLock;

use sobol::params::JoeKuoD6;

use super::Request;
use crate::Result;
use crate::device::Device;
use crate::ptx::{THREADS, pieces};

pub(super) const MOST_DIMENSIONS: usize = 20000;

/// 64 fractions for each dimension.
pub(super) static WIDE_DIRECTIONS: LazyLock<Vec<u64>> =
    LazyLock::new(|| sobol::Sobol::<u64>::init_direction_vals(MOST_DIMENSIONS, 64, &JoeKuoD6::extended()).concat());

/// The upper halves of the first 32 of each dimension, whose lower halves are 0.
pub(super) static NARROW_DIRECTIONS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    WIDE_DIRECTIONS.chunks(64).flat_map(|dimension| &dimension[..32]).map(|wide| (wide >> 32) as u32).collect()
});

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sobol {
    /// 32 or 64.
    pub bits: i32,
    pub dimensions: u64,
}

impl Sobol {
    pub fn directions(self) -> &'static [u64] {
        &WIDE_DIRECTIONS[..64 * self.dimensions as usize]
    }

    /// Writes all points' first coordinates, then all their second ones, and so on. Points come in Gray code order.
    pub fn run(self, request: &Request, device: &mut Device, output: u64) -> Result {
        let Request { distribution, position, states, count, moments: [mean, deviation], .. } = *request;
        let words = [position, count as u64 / self.dimensions, count as u64, states, output, mean, deviation];
        let name = format!("sobol{}_{}", self.bits, distribution.name()).to_lowercase();
        device.launch(&name, pieces(count, THREADS), &words, |p| {
            let [position, points, count, directions, output, mean, deviation] = p.parameters();
            p.for_each_piece(|piece| {
                let index = p.mad(piece, THREADS, p.special("%tid.x"));
                p.when(p.test(index, "lt", count), || {
                    let (dimension, point) = p.divide(index, points);
                    let number = p.op("and.b64", &[&p.add(position, point), &(u64::MAX >> (64 - self.bits))]);
                    let code = p.op("xor.b64", &[&number, &p.op("shr.u64", &[&number, &1])]);
                    let (fraction, row) = (p.op("mov.b64", &[&0]), p.mad(dimension, 64 * 8, directions));
                    let zeros = p.op("cvt.u64.u32", &[&p.op("clz.b64", &[&code])]);
                    p.repeat(0, p.sub(64, zeros), 1, |bit| {
                        let direction = p.op("ld.global.b64", &[&format!("[{}]", p.mad(bit, 8, row))]);
                        let (rest, is_set) = p.split(code, 2);
                        p.set(fraction, "xor.b64", &[&fraction, &p.select(p.test(is_set, "ne", 0), direction, 0)]);
                        p.set(code, "mov.b64", &[&rest]);
                    });
                    let value = distribution.transform(p, fraction, self.bits, [mean, deviation]);
                    let bytes = distribution.bytes();
                    p.line(format_args!("st.global.b{} [{}], {value};", 8 * bytes, p.mad(index, bytes, output)));
                });
            });
        })
    }
}
