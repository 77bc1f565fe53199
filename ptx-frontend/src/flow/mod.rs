//! Control flow and register use within one function.

mod accesses;
mod allocation;
mod graph;
mod liveness;

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

pub use accesses::{Accesses, accesses};
pub use allocation::Allocation;

use crate::ast::{Body, Instruction, Operand, Symbol};
use graph::Edges;

/// A run of instructions that is entered at its first and branches only at its last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub instructions: Range<usize>,
    /// Indices into [`Flow::blocks`]. Leaving the function is no edge.
    pub successors: SmallVec<[usize; 2]>,
}

/// A function's control-flow graph, and where its diverged lanes meet again.
#[derive(Clone, Debug)]
pub struct Flow {
    blocks: Vec<Block>,
    /// By instruction.
    block_of: Vec<u32>,
    /// By block: an instruction index.
    reconvergence: Vec<Option<usize>>,
    /// By block.
    in_loop: Vec<bool>,
}

impl Flow {
    pub fn new(body: &Body) -> Flow {
        let (blocks, block_of) = split(&body.instructions);
        let edges: Vec<Edges> = blocks.iter().map(|block| block.successors.clone()).collect();
        let component = graph::components(&edges);
        let in_loop =
            (0..blocks.len()).map(|from| edges[from].iter().any(|&to| component[to] == component[from])).collect();
        let meetings = meeting_blocks(without_early_exits(edges, &blocks, &body.instructions));
        let reconvergence = meetings.into_iter().map(|block| Some(blocks[block?].instructions.start)).collect();
        Flow { blocks, block_of, reconvergence, in_loop }
    }

    /// The blocks in the order of the text. The first is the entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The instruction at which lanes that part at a branch meet again, or `None` for the function's exit.
    ///
    /// It is the immediate post-dominator once edges that only leave the function are ignored, so lanes that take
    /// such an edge never arrive. In a loop with no other way out, lanes meet at its head at the latest.
    pub fn reconvergence(&self, instruction: usize) -> Option<usize> {
        self.reconvergence[self.block_of[instruction] as usize]
    }

    /// Whether an instruction can run again after it has run.
    pub fn in_loop(&self, instruction: usize) -> bool {
        self.in_loop[self.block_of[instruction] as usize]
    }
}

fn targets<'a>(instruction: &'a Instruction) -> Option<&'a [usize]> {
    match instruction.operands.last()? {
        Operand::Label(target) => Some(std::slice::from_ref(target)),
        Operand::Targets(targets) => Some(targets),
        _ => None,
    }
}

fn always_leaves(instruction: &Instruction) -> bool {
    instruction.guard.is_none() && matches!(instruction.opcode(), "ret" | "exit" | "trap")
}

/// The blocks, and the block of each instruction.
fn split(instructions: &[Instruction]) -> (Vec<Block>, Vec<u32>) {
    let count = instructions.len();
    let mut starts_block = vec![false; count + 1];
    starts_block[count] = true;
    for (index, instruction) in instructions.iter().enumerate() {
        let targets = targets(instruction);
        starts_block[index + 1] |= targets.is_some() || always_leaves(instruction);
        targets.unwrap_or_default().iter().for_each(|&target| starts_block[target] = true);
    }
    let (mut blocks, mut block_of) = (Vec::new(), Vec::with_capacity(count));
    for end in (1..=count).filter(|&end| starts_block[end]) {
        let instructions = block_of.len()..end;
        block_of.resize(end, blocks.len() as u32);
        blocks.push(Block { instructions, successors: SmallVec::new() });
    }
    for block in &mut blocks {
        let (next, last) = (block.instructions.end, &instructions[block.instructions.end - 1]);
        let targets = targets(last);
        let falls_through = last.guard.is_some() || targets.is_none() && !always_leaves(last);
        let reached = targets.unwrap_or_default().iter().copied().chain(falls_through.then_some(next));
        block.successors = reached.filter_map(|target| Some(*block_of.get(target)? as usize)).collect();
        block.successors.sort_unstable();
        block.successors.dedup();
    }
    (blocks, block_of)
}

/// Drops each edge into a block that only leaves the function, where the branch has another way to go.
fn without_early_exits(mut edges: Vec<Edges>, blocks: &[Block], instructions: &[Instruction]) -> Vec<Edges> {
    let is_fatal = |instruction: &Instruction| {
        instruction.guard.is_none()
            && (instruction.opcode() == "trap"
                || matches!(instruction.operands.get(1), Some(Operand::Symbol(Symbol::Module("__assertfail"), _))))
    };
    let mut only_leaves = vec![false; blocks.len()];
    // The second pass sees jumps back to an exit that stands earlier in the text.
    for (index, block) in blocks.iter().enumerate().rev().chain(blocks.iter().enumerate().rev()) {
        let code = &instructions[block.instructions.clone()];
        let is_bare = code.len() == 1 && (always_leaves(&code[0]) || targets(&code[0]).is_some());
        only_leaves[index] =
            block.successors.iter().all(|&next| only_leaves[next]) && (is_bare || code.iter().any(is_fatal));
    }
    for successors in &mut edges {
        if successors.iter().any(|&next| !only_leaves[next]) {
            successors.retain(|next| !only_leaves[*next]);
        }
    }
    edges
}

/// The immediate post-dominator of each block.
fn meeting_blocks(mut edges: Vec<Edges>) -> Vec<Option<usize>> {
    let count = edges.len();
    let head = graph::components(&edges);
    let mut is_left = vec![false; count];
    for (from, successors) in edges.iter().enumerate() {
        is_left[head[from]] |= successors.iter().any(|&to| head[to] != head[from]);
    }
    // The back edges of a loop that is never left go to a twin of its head, node `count + head`, and on to the exit.
    for (from, successors) in edges.iter_mut().enumerate().filter(|(from, _)| !is_left[head[*from]]) {
        successors.iter_mut().filter(|to| **to == head[from]).for_each(|to| *to += count);
    }
    let exit = 2 * count;
    edges.resize(exit, Edges::new());
    edges.iter_mut().filter(|successors| successors.is_empty()).for_each(|successors| *successors = smallvec![exit]);
    edges.push(Edges::new());
    let dominators = graph::dominators(&graph::reversed(&edges), &edges, exit);
    dominators[..count].iter().map(|found| found.filter(|&node| node != exit).map(|node| node % count)).collect()
}
