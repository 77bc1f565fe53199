//! How a pseudorandom generator fills an array.
//!
//! It is a ring of independent streams. Outputs take turns around the ring, each drawing as many words as it needs
//! from its stream, and a call goes on from where the last one stopped. This gives NVIDIA's default ordering.

use super::Request;
use super::engine::Engine;
use crate::Result;
use crate::device::Device;
use crate::ptx::{THREADS, pieces};

/// A stream makes the outputs of a whole run of turns together. With runs of one turn, that may be a pair.
fn outputs_per_turn(engine: Engine, request: &Request) -> i64 {
    (request.distribution.outputs() / engine.run()).max(1)
}

pub(super) fn turns(engine: Engine, request: &Request) -> i64 {
    request.count / outputs_per_turn(engine, request)
}

/// A thread serves one stream, starting with the one whose turn it is. A stream moves on only when its run is over, so
/// the next call makes an unfinished run again and takes the rest of it.
pub(super) fn fill(engine: Engine, request: &Request, device: &mut Device, output: u64) -> Result {
    let Request { distribution, seed, position, states, count, moments: [mean, deviation] } = *request;
    let (run, streams, turns) = (engine.run(), engine.streams(), turns(engine, request));
    let start = (position % (run * streams) as u64) as i64;
    let threads = pieces(start % run + turns, run).min(streams);
    let words = [start as u64, turns as u64, count as u64, seed, states, output, mean, deviation];
    let name = format!("{engine:?}_{}", distribution.name()).to_lowercase();
    device.launch(&name, pieces(threads, THREADS), &words, |p| {
        let [start, turns, count, seed, states, output, mean, deviation] = p.parameters();
        let (thread, (first, taken)) =
            (p.mad(p.special("%ctaid.x"), THREADS, p.special("%tid.x")), p.split(start, run));
        let stream = engine.open(p, states, p.split(p.add(first, thread), streams).1, seed);
        p.repeat(p.sub(p.mad(thread, run, 0), taken), turns, run * streams, |turn| {
            let samples = (0..pieces(run, distribution.outputs()))
                .flat_map(|_| distribution.sample(p, || stream.draw(), [mean, deviation]));
            for (offset, value) in (0..).zip(samples) {
                let (index, bytes) = (p.mad(turn, outputs_per_turn(engine, request), offset), distribution.bytes());
                let (is_wanted, address) = (p.op("setp.lt.u64", &[&index, &count]), p.mad(index, bytes, output));
                p.line(format_args!("@{is_wanted} st.global.b{} [{address}], {value};", 8 * bytes));
            }
            p.when(p.test(p.add(turn, run), "le", turns), || stream.save());
        });
    })
}
