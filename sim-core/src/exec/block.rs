//! One thread block: its warps, its shared memory and its barriers.

use std::fmt::Write;
use std::ops::AddAssign;
use std::sync::Arc;

use super::barrier::Barriers;
use super::context::Place;
use super::interpret::{self, Event};
use super::launch::coordinates;
use super::op::{Control, Op};
use super::paths::State;
use super::port::{Effect, Pending};
use super::probes::Probes;
use super::registers::Frame;
use super::warp::Warp;
use super::{Context, Fault, FaultKind, LaneMask, Launch, Port, Trap, WARP_SIZE, call, collective};

/// Instructions executed. A warp instruction counts even if its guard is false in every lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub warp_instructions: u64,
    pub thread_instructions: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
    }
}

/// What a warp would do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Peek {
    /// Run the operation with this `pc`.
    Ready(u32),
    /// Wait for other warps, until [`Block::take_woken`] names it.
    Barrier,
    /// Wait until [`Port::commit`] names it.
    Deferred,
    Exited,
}

/// Why a warp stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Budget,
    /// It goes round a loop that polls memory, so others should have a turn.
    Spinning,
    Blocked,
}

#[derive(Clone)]
pub(crate) struct Block {
    pub(super) launch: Arc<Launch>,
    pub(super) place: Place,
    pub(super) warps: Vec<Warp>,
    /// In units that keep every access aligned.
    pub(super) shared: Vec<u128>,
    pub(super) barriers: Barriers,
    /// One bit for each warp that has not exited.
    pub(super) live: u32,
    /// The same for those that have no path to run.
    pub(super) blocked: u32,
    pub(super) woken: u32,
    pub(super) probes: Probes,
    counts: Counts,
}

impl Block {
    /// Makes room for a block of this launch. [`Block::start`] fills it, as often as wanted.
    pub fn new(launch: Arc<Launch>) -> Block {
        Block {
            place: Place::default(),
            warps: (0..launch.warps_per_block()).map(|index| Warp::new(&launch, index)).collect(),
            shared: vec![0; launch.shared_storage() as usize / size_of::<u128>()],
            barriers: Barriers::default(),
            live: 0,
            blocked: 0,
            woken: 0,
            probes: Probes::new(&launch),
            counts: Counts::default(),
            launch,
        }
    }

    /// Becomes the block with this index in the grid, about to start on an SM.
    pub fn start(&mut self, index: u64, sm: u32) {
        self.place = Place { index, id: coordinates(index, self.launch.grid), sm };
        let threads = self.launch.threads_per_block() as usize;
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.start(LaneMask::below(WARP_SIZE.min(threads - index * WARP_SIZE)));
        }
        self.shared.fill(0);
        self.barriers = Barriers::default();
        self.live = LaneMask::below(self.warps.len()).0;
        (self.blocked, self.woken) = (0, 0);
        self.counts = Counts::default();
        self.probes.start(index, threads as u32);
    }

    pub fn launch(&self) -> &Arc<Launch> {
        &self.launch
    }

    pub fn warps(&self) -> usize {
        self.warps.len()
    }

    /// One bit for each warp that has not exited and does not wait at a barrier.
    pub fn runnable(&self) -> LaneMask {
        LaneMask(self.live & !self.blocked)
    }

    pub fn is_done(&self) -> bool {
        self.live == 0
    }

    /// The instructions executed since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }

    /// One bit for each warp that a barrier has released since the last call.
    pub fn take_woken(&mut self) -> u32 {
        std::mem::take(&mut self.woken)
    }

    #[inline]
    pub fn peek(&self, warp: usize) -> Peek {
        let warp = &self.warps[warp];
        if warp.deferred {
            Peek::Deferred
        } else if !warp.paths.current.lanes.is_empty() {
            Peek::Ready(warp.paths.current.pc)
        } else if warp.paths.live.is_empty() {
            Peek::Exited
        } else {
            Peek::Barrier
        }
    }

    /// The lanes that run a ready warp's next operation.
    #[inline]
    pub fn active_lanes(&self, warp: usize) -> LaneMask {
        self.warps[warp].paths.current.lanes
    }

    /// Runs a warp for as long as it can, taking each operation off the budget.
    ///
    /// Behind a deferring port, the caller must end the budget before any use of an atomic's pending result.
    pub fn run(&mut self, warp: usize, port: &mut Port, budget: &mut u32) -> Result<Stop, Fault> {
        port.refresh();
        while let Peek::Ready(_) = self.peek(warp) {
            if *budget == 0 {
                return Ok(Stop::Budget);
            }
            let cx = &mut self.context(warp, port);
            let (event, counts) = if cx.probes.any() { cx.run_probed(*budget) } else { interpret::run(cx, *budget) };
            *budget -= counts.warp_instructions as u32;
            self.counts += counts;
            let pc = self.warps[warp].paths.current.pc.wrapping_sub(1);
            let spinning = match event {
                Event::Paused => Ok(false),
                Event::Control => self.control(warp, pc, port),
                Event::Deferred => {
                    let Warp { last_lanes, paths, .. } = &self.warps[warp];
                    self.defer(warp, pc, *last_lanes, paths.current.frame, port);
                    Ok(false)
                }
                Event::Trapped(trap) => Err(trap),
            }
            .map_err(|trap| self.fault(warp, pc, trap))?;
            if !self.warps[warp].paths.settle() {
                self.blocked |= 1 << warp;
                self.check_for_deadlock()?;
            }
            if spinning {
                return Ok(Stop::Spinning);
            }
        }
        Ok(Stop::Blocked)
    }

    /// Carries out an operation that changes which lanes run next. Gives whether the warp is spinning.
    fn control(&mut self, warp: usize, pc: u32, port: &mut Port) -> Result<bool, Trap> {
        let lanes = self.warps[warp].last_lanes;
        // SAFETY: the block holds its launch, and with it the program, for longer than this call, and never changes it.
        // Cloning the `Arc` here would make all worker threads contend for its count.
        let launch: &Launch = unsafe { &*Arc::as_ptr(&self.launch) };
        let program = &launch.kernel.program;
        let Op { a: index, .. } = program.ops[pc as usize];
        let paths = &mut self.warps[warp].paths;
        match &program.controls[index as usize] {
            &Control::Branch { target, reconverge, polls } => {
                paths.branch([(target, lanes)], reconverge);
                return Ok(polls && paths.spin());
            }
            Control::Table { index, targets, reconverge } => {
                let cx = self.context(warp, port);
                let mut choices = Vec::new();
                for (choice, lanes) in lanes.group_by(|lane| cx.get(*index, lane)) {
                    let beyond =
                        || Trap::new(FaultKind::IllegalInstruction, lanes.first(), "the index is past the list");
                    choices.push((*targets.get(choice as usize).ok_or_else(beyond)?, lanes));
                }
                self.warps[warp].paths.branch(choices, *reconverge);
            }
            Control::Call(site) => call::enter(self, warp, program, site, lanes, port)?,
            Control::Return(function) => call::leave(self, warp, program, *function, lanes, port),
            Control::Exit => {
                paths.exit(lanes);
                if paths.live.is_empty() {
                    self.live &= !(1 << warp);
                    self.release_full_barriers(program);
                } else {
                    collective::complete(self, warp, program, port)?;
                }
            }
            Control::Collective(operation) => collective::arrive(self, warp, program, operation, lanes, port)?,
        }
        Ok(false)
    }

    /// A view of a warp's current path.
    #[inline]
    pub(super) fn context<'a>(&'a mut self, warp: usize, port: &'a mut Port) -> Context<'a> {
        let frame = self.warps[warp].paths.current.frame;
        self.context_in(warp, frame, LaneMask::NONE, port)
    }

    #[inline]
    pub(super) fn context_in<'a>(
        &'a mut self,
        warp: usize,
        frame: Frame,
        lanes: LaneMask,
        port: &'a mut Port,
    ) -> Context<'a> {
        let shared = bytemuck::cast_slice_mut(&mut self.shared);
        Context::new(&self.launch, &self.place, &mut self.warps[warp], (shared, &mut self.probes), frame, lanes, port)
    }

    /// Holds a warp until the log reaches an operation that it has just passed over.
    pub(super) fn defer(&mut self, warp: usize, pc: u32, lanes: LaneMask, frame: Frame, port: &mut Port) {
        self.warps[warp].deferred = true;
        port.stale = false;
        port.log(Effect::Replay { warp, pc, lanes, frame });
    }

    pub(super) fn replay(
        &mut self,
        warp: usize,
        pc: u32,
        lanes: LaneMask,
        frame: Frame,
        port: &mut Port,
    ) -> Result<(), Fault> {
        self.warps[warp].deferred = false;
        interpret::replay(&mut self.context_in(warp, frame, lanes, port), pc).map_err(|trap| self.fault(warp, pc, trap))
    }

    pub(super) fn deliver(&mut self, Pending { warp, lane, frame, dst }: Pending, value: [u64; 2]) {
        self.warps[warp].window(&self.launch.kernel.program, frame).set_pair(dst, lane, value);
    }

    fn fault(&self, warp: usize, pc: u32, Trap(cause): Trap) -> Fault {
        let [x, y, z] = coordinates((warp * WARP_SIZE + cause.lane) as u64, self.launch.block);
        if let Some(watch) = self.probes.watch.as_ref().filter(|_| cause.kind == FaultKind::Misaligned) {
            watch.report_misaligned(pc, warp * WARP_SIZE + cause.lane, &cause.detail);
        }
        let kernel = &self.launch.kernel;
        let message = format!(
            "{}\n  in kernel {}\n  in block {}, thread ({x},{y},{z})\n  in {}",
            cause.detail,
            kernel.name,
            self.place,
            kernel.describe(pc)
        );
        Fault { kind: cause.kind, message }
    }

    /// Only the block's own threads can release its barriers, so it is lost if all of them wait.
    fn check_for_deadlock(&self) -> Result<(), Fault> {
        if self.live != 0 && self.live & !self.blocked == 0 {
            self.probes.watch.iter().for_each(|watch| watch.deadlocked(&self.warps));
            return Err(Block::report(FaultKind::Deadlock, "deadlock: no thread of a block can go on", [self]));
        }
        Ok(())
    }

    /// A fault that lists where the threads of some blocks of one launch stand.
    pub fn report<'a>(kind: FaultKind, headline: &str, blocks: impl IntoIterator<Item = &'a Block>) -> Fault {
        const SHOWN: usize = 4;
        let mut blocks: Vec<_> = blocks.into_iter().filter(|block| !block.is_done()).collect();
        blocks.sort_by_key(|block| block.place.index);
        let mut message = headline.to_owned();
        if let Some(block) = blocks.first() {
            let _ = write!(message, "\n  in kernel {}", block.launch.kernel.name);
        }
        for block in blocks.iter().take(SHOWN) {
            block.list_threads(&mut message);
        }
        if blocks.len() > SHOWN {
            let _ = write!(message, "\n  and {} more blocks", blocks.len() - SHOWN);
        }
        Fault { kind, message }
    }

    fn list_threads(&self, text: &mut String) {
        let mut groups = indexmap::IndexMap::<(u32, &str), Vec<usize>>::new();
        for (index, warp) in self.warps.iter().enumerate() {
            for (pc, state, lanes) in warp.paths.positions() {
                let key = match state {
                    Some(State::Ready) => (pc, "run"),
                    Some(State::Gathering) => (pc - 1, "wait for the rest of their warp in"),
                    Some(State::AtBarrier) => (pc - 1, "wait for other warps in"),
                    None => (pc, "wait to reconverge before"),
                };
                groups.entry(key).or_default().extend(lanes.into_iter().map(|lane| index * WARP_SIZE + lane));
            }
        }
        for ((pc, verb), mut threads) in groups {
            threads.sort_unstable();
            let place = self.launch.kernel.describe(pc);
            let _ = write!(text, "\n  block {}: threads {} {verb} {place}", self.place, ranges(&threads));
        }
    }
}

/// Sorted numbers as `0-15, 32`, cut short if there are many ranges.
fn ranges(numbers: &[usize]) -> String {
    const SHOWN: usize = 6;
    let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).collect();
    let name = |run: &&[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let list = runs.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    if runs.len() > SHOWN { format!("{list}, ... ({} in all)", numbers.len()) } else { list }
}
