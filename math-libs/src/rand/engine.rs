//! The generators' streams of 32-bit words, as code for a kernel.

use std::cell::RefCell;

use super::xorwow;
use crate::ptx::{Ptx, Reg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Engine {
    Xorwow,
    /// Philox4x32-10 of Salmon et al. A stream's state is its counter.
    Philox,
}

impl Engine {
    pub fn streams(self) -> i64 {
        if self == Engine::Xorwow { 4096 } else { 65536 }
    }

    /// How many turns in a row a stream takes.
    pub fn run(self) -> i64 {
        if self == Engine::Xorwow { 1 } else { 4 }
    }

    /// The states of all streams, after `position` turns of one word each.
    pub fn states(self, seed: u64, position: u64) -> Vec<u32> {
        let (streams, run) = (self.streams() as u64, self.run() as u64);
        if self == Engine::Xorwow {
            return xorwow::states(seed, streams, position);
        }
        let counter = |stream| position / run / streams + u64::from(stream < position / run % streams);
        (0..streams).map(counter).flat_map(|count| [count as u32, (count >> 32) as u32]).collect()
    }

    /// Loads the state of stream number `index`.
    pub fn open(self, p: &Ptx, states: Reg, index: Reg, seed: Reg) -> Stream<'_> {
        let (ty, count, bytes) = self.layout();
        let address = p.mad(index, count * bytes, states);
        let state = (0..count)
            .map(|word| p.op(&format!("ld.global.{ty}"), &[&format!("[{address}+{}]", word * bytes)]))
            .collect();

        Stream { p, engine: self, address, state, index, seed, unused: RefCell::default() }
    }

    /// The type, the number and the size of a state's words.
    fn layout(self) -> (&'static str, i64, i64) {
        if self == Engine::Xorwow { ("b32", 6, 4) } else { ("b64", 1, 8) }
    }
}

pub(super) struct Stream<'a> {
    p: &'a Ptx,
    engine: Engine,
    address: Reg,
    state: Vec<Reg>,
    index: Reg,
    seed: Reg,
    /// The words that Philox has made and not yet given, the next one last.
    unused: RefCell<Vec<Reg>>,
}

impl Stream<'_> {
    pub fn draw(&self) -> Reg {
        if self.engine == Engine::Xorwow { self.xorwow() } else { self.philox() }
    }

    pub fn save(&self) {
        let (ty, _, bytes) = self.engine.layout();
        for (word, value) in (0..).zip(&self.state) {
            self.p.line(format_args!("st.global.{ty} [{}+{}], {value};", self.address, word * bytes));
        }
    }

    fn xor(&self, a: Reg, b: Reg) -> Reg {
        self.p.op("xor.b32", &[&a, &b])
    }

    fn xorwow(&self) -> Reg {
        let (p, v) = (self.p, &self.state);
        let xorshift = |word: Reg, shift: &str, count: u32| self.xor(word, p.op(shift, &[&word, &count]));
        let next = self.xor(xorshift(v[4], "shl.b32", 4), xorshift(xorshift(v[0], "shr.u32", 2), "shl.b32", 1));
        for (&to, from) in v.iter().zip([v[1], v[2], v[3], v[4], next]) {
            p.set(to, "mov.b32", &[&from]);
        }
        p.set(v[5], "add.u32", &[&v[5], &xorwow::COUNTER_STEP]);
        p.op("add.u32", &[&next, &v[5]])
    }

    /// Makes four words at a time.
    fn philox(&self) -> Reg {
        const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
        const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
        if let Some(word) = self.unused.borrow_mut().pop() {
            return word;
        }
        let (p, counter) = (self.p, self.state[0]);
        let halves = |wide: Reg| [wide, p.op("shr.u64", &[&wide, &32])].map(|half| p.op("cvt.u32.u64", &[&half]));
        let ([a, b], [c, d], mut key) = (halves(counter), halves(self.index), halves(self.seed));
        let mut words = [a, b, c, d];
        for _ in 0..10 {
            let product =
                |part: &str, side: usize| p.op(&format!("mul.{part}.u32"), &[&words[2 * side], &MULTIPLIERS[side]]);
            let mixed = |side: usize| self.xor(self.xor(product("hi", 1 - side), words[2 * side + 1]), key[side]);
            words = [mixed(0), product("lo", 1), mixed(1), product("lo", 0)];
            key = [0, 1].map(|side| p.op("add.u32", &[&key[side], &KEY_STEPS[side]]));
        }
        p.set(counter, "add.s64", &[&counter, &1]);
        self.unused.borrow_mut().extend(words[1..].iter().rev());
        words[0]
    }
}
