//! Operations that several lanes of a warp carry out together: shuffles, votes, matches, reductions and barriers.
//!
//! Lanes wait until all the live lanes that their mask names have reached an operation of the same kind with the same
//! mask. These may be different instructions, on different sides of a branch.

use smallvec::SmallVec;

use super::barrier::{Arrival, BarrierMode};
use super::lanes::Row;
use super::op::{Control, Program};
use super::ops::exchange::{Exchange, Inputs};
use super::paths::{Path, State};
use super::{Block, Dst, LaneMask, Port, Src, Trap, WARP_SIZE, interpret};

pub(super) struct Collective {
    pub kind: Kind,
    /// The mask operand. The instructions of older GPUs have none, and take the lanes that happen to be active.
    pub members: Option<Src>,
    /// For a barrier: its number, its thread count and the predicate to reduce.
    pub inputs: [Src; 3],
    pub results: [Dst; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    SyncWarp,
    Exchange(Exchange),
    Barrier(BarrierMode),
    /// The extension with this index, which needs the whole warp.
    Aligned(u32),
}

impl Collective {
    /// The operation that a held path waits in.
    pub fn before(program: &Program, pc: u32) -> &Collective {
        match &program.controls[program.ops[pc as usize - 1].a as usize] {
            Control::Collective(operation) => operation,
            _ => unreachable!("paths are held only in collectives"),
        }
    }

    fn waits_for_warps(&self) -> bool {
        matches!(self.kind, Kind::Barrier(mode) if mode != BarrierMode::Arrive)
    }
}

/// Brings some lanes of the current path to an operation.
#[inline]
pub(super) fn arrive(
    block: &mut Block,
    warp: usize,
    program: &Program,
    operation: &Collective,
    lanes: LaneMask,
    port: &mut Port,
) -> Result<(), Trap> {
    let paths = &mut block.warps[warp].paths;
    if let (Kind::Barrier(BarrierMode::Sync), [Src::Immediate(barrier), Src::Immediate(threads), _]) =
        (operation.kind, operation.inputs)
        && lanes == paths.live
    {
        paths.park();
        return block.arrive(program, warp, Arrival { barrier, threads, waits: true, ayes: LaneMask::NONE });
    }
    gather(block, warp, program, operation, lanes, port)
}

fn gather(
    block: &mut Block,
    warp: usize,
    program: &Program,
    operation: &Collective,
    lanes: LaneMask,
    port: &mut Port,
) -> Result<(), Trap> {
    let paths = &block.warps[warp].paths;
    let (mut party, live) = (paths.current, paths.live);
    party.lanes = lanes;
    let complete_already = lanes == live || {
        let cx = block.context(warp, port);
        let has_all =
            |members| lanes.into_iter().all(|lane| lanes.covers(LaneMask(cx.get(members, lane) as u32) & live));
        operation.members.is_none_or(has_all)
    };
    if lanes.is_empty() {
        Ok(())
    } else if complete_already {
        if operation.waits_for_warps() {
            block.warps[warp].paths.hold(lanes, State::AtBarrier);
        }
        execute(block, warp, program, operation, &[party], port)
    } else {
        block.warps[warp].paths.hold(lanes, State::Gathering);
        complete(block, warp, program, port)
    }
}

/// Carries out every operation whose lanes have all gathered.
pub(super) fn complete(block: &mut Block, warp: usize, program: &Program, port: &mut Port) -> Result<(), Trap> {
    let gathered: SmallVec<[Path; 4]> = block.warps[warp].paths.held(State::Gathering).copied().collect();
    if gathered.is_empty() {
        return Ok(());
    }
    let mut keys = [(Kind::SyncWarp, LaneMask::NONE, 0); WARP_SIZE];
    let mut present = LaneMask::NONE;
    for path in &gathered {
        let operation = Collective::before(program, path.pc);
        let cx = block.context_in(warp, path.frame, path.lanes, port);
        for lane in path.lanes {
            let members = operation.members.map_or(path.lanes, |members| LaneMask(cx.get(members, lane) as u32));
            let which = match operation.kind {
                Kind::Barrier(_) => cx.get(operation.inputs[0], lane),
                Kind::Aligned(_) => path.frame.predicates.into(),
                Kind::SyncWarp | Kind::Exchange(_) => 0,
            };
            keys[lane] = (operation.kind, members, which);
        }
        present |= path.lanes;
    }
    for ((_, members, _), group) in present.group_by(|lane| keys[lane]) {
        if group.covers(members & block.warps[warp].paths.live) {
            let mut parties = gathered.clone();
            parties.iter_mut().for_each(|party| party.lanes &= group);
            parties.retain(|party| !party.lanes.is_empty());
            let operation = Collective::before(program, parties[0].pc);
            let state = if operation.waits_for_warps() { State::AtBarrier } else { State::Ready };
            block.warps[warp].paths.change(group, state);
            execute(block, warp, program, operation, &parties, port)?;
        }
    }
    Ok(())
}

/// Runs an operation for the paths that meet in it. `first` is the first one's instruction.
fn execute(
    block: &mut Block,
    warp: usize,
    program: &Program,
    first: &Collective,
    parties: &[Path],
    port: &mut Port,
) -> Result<(), Trap> {
    let lanes = parties.iter().fold(LaneMask::NONE, |lanes, party| lanes | party.lanes);
    let Path { pc, frame, .. } = parties[0];
    if block.probes.watch.is_some() && matches!(first.kind, Kind::SyncWarp | Kind::Exchange(_)) {
        for party in parties {
            let operation = Collective::before(program, party.pc);
            block
                .context_in(warp, party.frame, party.lanes, port)
                .watched(|watch, cx| watch.met(cx, operation, party.pc - 1, lanes));
        }
    }
    match first.kind {
        Kind::SyncWarp => {}
        Kind::Aligned(index) => {
            let cx = &mut block.context_in(warp, frame, lanes, port);
            cx.pc = pc - 1;
            if interpret::extension(cx, index)? {
                block.defer(warp, pc - 1, lanes, frame, port);
            }
        }
        Kind::Barrier(mode) => {
            let cx = block.context_in(warp, frame, lanes, port);
            let [barrier, threads] =
                [0, 1].map(|index| u64::from(cx.get(first.inputs[index], parties[0].lanes.first()) as u32));
            let mut arrival = Arrival { barrier, threads, waits: mode != BarrierMode::Arrive, ayes: LaneMask::NONE };
            for party in parties.iter().filter(|_| !matches!(mode, BarrierMode::Arrive | BarrierMode::Sync)) {
                let predicate = Collective::before(program, party.pc).inputs[2];
                let cx = block.context_in(warp, party.frame, party.lanes, port);
                arrival.ayes |= party.lanes.select(|lane| cx.get(predicate, lane) != 0);
            }
            block.arrive(program, warp, arrival)?;
        }
        Kind::Exchange(exchange) => {
            let mut inputs = Inputs { lanes, members: [lanes.0.into(); WARP_SIZE], values: [[0; WARP_SIZE]; 3] };
            for (index, party) in parties.iter().enumerate() {
                let operation = Collective::before(program, party.pc);
                let cx = block.context_in(warp, party.frame, party.lanes, port);
                // A shuffle from a lane that takes no part reads that lane's register, so the first path fills all.
                let fill = |row: &mut Row<u64>, src| match index {
                    0 => *row = cx.row(src),
                    _ => party.lanes.into_iter().for_each(|lane| row[lane] = cx.get(src, lane)),
                };
                inputs.values.iter_mut().zip(operation.inputs).for_each(|(row, src)| fill(row, src));
                operation.members.into_iter().for_each(|src| fill(&mut inputs.members, src));
            }
            let (values, flags) = exchange.apply(&inputs);
            for party in parties {
                let Collective { inputs: [from, ..], results: [value, flag], .. } =
                    *Collective::before(program, party.pc);
                let mut cx = block.context_in(warp, party.frame, party.lanes, port);
                if exchange.is_shuffle() {
                    let source = |lane| exchange.source_lane(&inputs, lane).unwrap_or(lane);
                    cx.watched(|watch, cx| watch.shuffled(cx, party.pc - 1, (from, value), lanes, source));
                }
                cx.set_all(value, |lane| values[lane].into());
                cx.set_all(flag, |lane| flags.has(lane).into());
            }
        }
    }
    Ok(())
}
