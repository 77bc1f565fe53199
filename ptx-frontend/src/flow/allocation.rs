//! Packs a function's many virtual registers into few slots, by a linear scan over their lifetimes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Flow;
use super::liveness::Liveness;
use crate::ast::{Body, Type};

/// A slot for each register, in one of three files. A result may share the slot of a source that dies there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// By register: its slot in the file for its type. A 128-bit register also takes the next wide slot.
    pub slots: Vec<u32>,
    /// The slots for predicates.
    pub predicates: u32,
    /// The slots for values of up to 32 bits.
    pub narrow: u32,
    /// The slots for 64-bit values.
    pub wide: u32,
    /// The most 32-bit words that are live at once.
    pub peak_words: u32,
}

impl Allocation {
    pub fn new(body: &Body, flow: &Flow) -> Allocation {
        let (lifetimes, peak_words) = lifetimes(body, flow);
        let mut order: Vec<usize> = (0..lifetimes.len()).collect();
        order.sort_by_key(|&register| lifetimes[register].start);
        let mut allocation = Allocation { slots: vec![0; lifetimes.len()], peak_words, ..Allocation::default() };
        // By the words of a register: the free slots, and the taken ones with the position at which each ends.
        let mut free: [Vec<u32>; 5] = Default::default();
        let mut taken = BinaryHeap::<Reverse<(usize, u32, u32)>>::new();
        for register in order {
            let (lifetime, size) = (&lifetimes[register], words(body.registers[register]));
            while let Some(&Reverse((_, size, slot))) = taken.peek().filter(|Reverse((end, ..))| *end <= lifetime.start)
            {
                free[size as usize].push(slot);
                taken.pop();
            }
            let slot = free[size as usize].pop().unwrap_or_else(|| allocation.grow(size));
            taken.push(Reverse((lifetime.end, size, slot)));
            allocation.slots[register] = slot;
        }
        allocation
    }

    fn grow(&mut self, words: u32) -> u32 {
        let (file, slots) = match words {
            0 => (&mut self.predicates, 1),
            1 => (&mut self.narrow, 1),
            _ => (&mut self.wide, words / 2),
        };
        std::mem::replace(file, *file + slots)
    }
}

fn words(ty: Type) -> u32 {
    if ty == Type::Pred { 0 } else { ty.bytes().div_ceil(4) }
}

/// One range of positions for each register that covers all of its uses, and the most words live at once.
fn lifetimes(body: &Body, flow: &Flow) -> (Vec<Range<usize>>, u32) {
    let end = 2 * body.instructions.len() + 1;
    let mut liveness = Liveness::new(body, flow);
    let mut changes = vec![0i64; end];
    let mut ranges = Vec::new();
    let lifetime = |(register, &ty): (usize, &Type)| {
        liveness.ranges(register, &mut ranges);
        let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
        // A register that only guarded writes set looks live from the entry, but a compiler would not keep it there.
        let counted_from = if start == 0 { liveness.first_touch(register) } else { 0 };
        for range in ranges.iter().filter(|range| range.end > counted_from) {
            changes[range.start.max(counted_from)] += i64::from(words(ty));
            changes[range.end] -= i64::from(words(ty));
        }
        start..ranges.iter().map(|range| range.end).max().unwrap_or(1)
    };
    let mut lifetimes: Vec<_> = body.registers.iter().enumerate().map(lifetime).collect();
    // The caller writes parameters before the first instruction, and reads results after any `ret`.
    body.param_registers.iter().flatten().for_each(|register| lifetimes[register.0 as usize].start = 0);
    body.return_registers.iter().flatten().for_each(|register| lifetimes[register.0 as usize] = 0..end);
    let live = changes.into_iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    (lifetimes, live.max().unwrap_or(0) as u32)
}
