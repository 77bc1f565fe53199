//! Calls and returns. Arguments are copied from the caller's frame into the callee's, and results back.

use smallvec::SmallVec;

use super::op::{Control, Program};
use super::registers::Frame;
use super::{Block, Context, Dst, External, FaultKind, LaneMask, Port, Src, Trap, WarpOp};

/// The most local memory that a thread may use, as on hardware.
pub(super) const STACK_LIMIT: u32 = 512 << 10;
/// The deepest nesting of calls and divergent branches. Hardware's stack runs out well before it.
const DEPTH_LIMIT: u32 = 1 << 14;

/// A function that has been lowered.
pub(super) struct Callee {
    pub entry: u32,
    pub size: Frame,
    /// The value of a pointer to it.
    pub address: u64,
    pub params: Vec<Binding>,
    pub returns: Vec<Binding>,
}

/// Where an argument or a result is kept.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Stack { offset: u32, size: u32 },
    Value(Src, Dst),
}

pub(super) struct CallSite {
    pub target: Target,
    pub arguments: Vec<Binding>,
    pub results: Vec<Binding>,
    /// The room that the calling function takes.
    pub size: Frame,
}

pub(super) enum Target {
    Direct(usize),
    Pointer(Src),
}

pub(super) fn enter(
    block: &mut Block,
    warp: usize,
    program: &Program,
    site: &CallSite,
    lanes: LaneMask,
    port: &mut Port,
) -> Result<(), Trap> {
    if lanes.is_empty() {
        return Ok(());
    }
    let mut callees = SmallVec::<[(&Callee, LaneMask); 2]>::new();
    match site.target {
        Target::Direct(index) => callees.push((&program.functions[index], lanes)),
        Target::Pointer(pointer) => {
            let cx = block.context(warp, port);
            for (address, lanes) in lanes.group_by(|lane| cx.get(pointer, lane)) {
                let callee =
                    program.functions[1..].iter().find(|callee| callee.address == address).ok_or_else(|| {
                        let detail = format!("call through {address:#x}, which is not a function of this signature");
                        Trap::new(FaultKind::IllegalAddress, lanes.first(), detail)
                    })?;
                callees.push((callee, lanes));
            }
        }
    }
    let caller = block.warps[warp].paths.current.frame;
    let frame = caller + site.size;
    for &(callee, lanes) in &callees {
        if frame.stack + callee.size.stack > STACK_LIMIT || block.warps[warp].paths.depth() >= DEPTH_LIMIT {
            let limits = format!("{} KiB of local memory and {DEPTH_LIMIT} nested calls", STACK_LIMIT >> 10);
            return Err(Trap::new(
                FaultKind::StackOverflow,
                lanes.first(),
                format!("stack overflow: a thread has {limits}"),
            ));
        }
        block.probes.tally.iter_mut().for_each(|tally| tally.entered(callee.entry, lanes.len()));
        block.warps[warp].open(frame, callee.size, lanes);
        for (&from, &to) in site.arguments.iter().zip(&callee.params) {
            copy(block, warp, lanes, (caller, from), (frame, to), port);
        }
    }
    block.warps[warp].paths.call(callees.iter().map(|&(callee, lanes)| (callee.entry, lanes)), frame);
    Ok(())
}

pub(super) fn leave(
    block: &mut Block,
    warp: usize,
    program: &Program,
    function: usize,
    lanes: LaneMask,
    port: &mut Port,
) {
    if lanes.is_empty() {
        return;
    }
    let frame = block.warps[warp].paths.current.frame;
    let (pc, caller) = block.warps[warp].paths.leave(lanes);
    if let Control::Call(site) = &program.controls[program.ops[pc as usize - 1].a as usize] {
        for (&from, &to) in program.functions[function].returns.iter().zip(&site.results) {
            copy(block, warp, lanes, (frame, from), (caller, to), port);
        }
    }
}

fn copy(
    block: &mut Block,
    warp: usize,
    lanes: LaneMask,
    from: (Frame, Binding),
    to: (Frame, Binding),
    port: &mut Port,
) {
    if let (Binding::Stack { offset: source, size }, Binding::Stack { offset: target, size: room }) = (from.1, to.1) {
        let (source, target) = ((from.0.stack + source) as usize, (to.0.stack + target) as usize);
        for lane in lanes {
            block.warps[warp].stacks.of_lane(lane).copy_within(source..source + size.min(room) as usize, target);
        }
    } else {
        for lane in lanes {
            let value = from.1.read(&mut block.context_in(warp, from.0, lanes, port), lane);
            to.1.write(&mut block.context_in(warp, to.0, lanes, port), lane, value);
        }
    }
}

impl Binding {
    /// Cuts it into parts of at most eight bytes.
    pub fn words(self) -> Vec<Binding> {
        let Binding::Stack { offset, size } = self else { return vec![self] };
        (0..size).step_by(8).map(|at| Binding::Stack { offset: offset + at, size: (size - at).min(8) }).collect()
    }

    /// The first eight bytes.
    fn read(self, cx: &mut Context, lane: usize) -> u64 {
        match self {
            Binding::Value(src, _) => cx.get(src, lane),
            Binding::Stack { offset, size } => {
                let mut value = [0; 8];
                let bytes = cx.frame_bytes(lane, offset, size.min(8));
                value[..bytes.len()].copy_from_slice(bytes);
                u64::from_le_bytes(value)
            }
        }
    }

    fn write(self, cx: &mut Context, lane: usize, value: u64) {
        match self {
            Binding::Value(_, dst) => cx.set(dst, lane, value),
            Binding::Stack { offset, size } => {
                let bytes = cx.frame_bytes(lane, offset, size.min(8));
                bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
            }
        }
    }
}

/// A call to a function of the runtime.
pub(super) struct ExternalCall {
    pub function: External,
    pub arguments: Vec<Binding>,
    pub result: Option<Binding>,
}

impl WarpOp for ExternalCall {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        for lane in cx.lanes {
            let arguments: SmallVec<[u64; 6]> = self.arguments.iter().map(|argument| argument.read(cx, lane)).collect();
            let value = (self.function)(cx, lane, &arguments)?;
            if let Some(result) = self.result {
                result.write(cx, lane, value);
            }
        }
        Ok(())
    }

    fn is_ordered(&self) -> bool {
        true
    }
}
