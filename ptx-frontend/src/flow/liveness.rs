//! Where each register holds a value that may still be read.
//!
//! Instruction `i` reads at position `2 * i` and writes at `2 * i + 1`. Each register is followed on its own, back
//! from its reads, so the work is proportional to the size of the answer.

use std::ops::Range;

use smallvec::SmallVec;

use super::graph::{self, Edges};
use super::{Flow, accesses};
use crate::ast::Body;

/// The edges to follow for each instruction of the function before the analysis settles for a safe, coarse answer.
const EFFORT: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Touch {
    Read,
    Write,
    /// A write that may not happen, so the old value lives on.
    GuardedWrite,
}

pub(super) struct Liveness<'a> {
    flow: &'a Flow,
    predecessors: Vec<Edges>,
    /// By register, in order of position.
    touches: Vec<SmallVec<[(u32, Touch); 3]>>,
    /// By block: the last register found to be touched in it, overwritten in it, and live at its start and end.
    marks: Vec<Marks>,
    effort: usize,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    touched: Option<usize>,
    overwritten: Option<usize>,
    live_in: Option<usize>,
    live_out: Option<usize>,
}

impl<'a> Liveness<'a> {
    pub fn new(body: &Body, flow: &'a Flow) -> Self {
        let mut touches = vec![SmallVec::new(); body.registers.len()];
        for (index, instruction) in (0u32..).zip(&body.instructions) {
            let found = accesses(instruction);
            let write = if instruction.guard.is_some() { Touch::GuardedWrite } else { Touch::Write };
            found.reads.iter().for_each(|reg| touches[reg.0 as usize].push((2 * index, Touch::Read)));
            found.writes.iter().for_each(|reg| touches[reg.0 as usize].push((2 * index + 1, write)));
        }
        let predecessors = graph::reversed(flow.blocks.iter().map(|block| &block.successors));
        let marks = vec![Marks::default(); flow.blocks.len()];
        Liveness { flow, predecessors, touches, marks, effort: EFFORT * body.instructions.len() }
    }

    /// The position of the first instruction in the text that names a register.
    pub(crate) fn first_touch(&self, register: usize) -> usize {
        self.touches[register].first().map_or(0, |&(position, _)| position as usize)
    }

    /// Replaces `ranges` with the disjoint ranges of positions at which a register needs storage.
    pub fn ranges(&mut self, register: usize, ranges: &mut Vec<Range<usize>>) {
        ranges.clear();
        let (flow, mark) = (self.flow, Some(register));
        let block_of = |position: u32| flow.block_of[position as usize / 2] as usize;
        let span = |block: usize| 2 * flow.blocks[block].instructions.start..2 * flow.blocks[block].instructions.end;
        let by_block = || self.touches[register].chunk_by(|a, b| block_of(a.0) == block_of(b.0));
        let mut pending = Edges::new();
        for touches in by_block() {
            let marks = &mut self.marks[block_of(touches[0].0)];
            marks.touched = mark;
            if touches.iter().any(|&(_, touch)| touch == Touch::Write) {
                marks.overwritten = mark;
            }
            if touches.iter().map(|&(_, touch)| touch).find(|&touch| touch != Touch::GuardedWrite) == Some(Touch::Read)
            {
                marks.live_in = mark;
                pending.push(block_of(touches[0].0));
            }
        }
        while let Some(block) = pending.pop() {
            let Some(effort) = self.effort.checked_sub(self.predecessors[block].len()) else {
                ranges.clear();
                return ranges.push(0..2 * flow.block_of.len());
            };
            self.effort = effort;
            for &before in &self.predecessors[block] {
                let marks = &mut self.marks[before];
                marks.live_out = mark;
                if marks.overwritten != mark && marks.live_in != mark {
                    marks.live_in = mark;
                    pending.push(before);
                    if marks.touched != mark {
                        ranges.push(span(before));
                    }
                }
            }
        }
        for touches in by_block() {
            let block = block_of(touches[0].0);
            let mut live_until = (self.marks[block].live_out == mark).then(|| span(block).end);
            for &(position, touch) in touches.iter().rev() {
                let position = position as usize;
                match (touch, live_until) {
                    (Touch::Read, None) => live_until = Some(position + 1),
                    (Touch::Read | Touch::GuardedWrite, Some(_)) => {}
                    _ => ranges.push(position..live_until.take().unwrap_or(position + 1)),
                }
            }
            ranges.extend(live_until.map(|end| span(block).start..end));
        }
    }
}
