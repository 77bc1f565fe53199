//! The blocks of one launch, and the workers that share them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::shuffle::Shuffler;
use crate::exec::{Block, Counts, Fault, Launch, Port, Stop};

/// The operations that a warp runs before the next one of its block gets a turn.
const SLICE: u32 = 1 << 12;
/// The clock stands still during a turn, so a kernel that reads it starts with turns this short. They double each round.
const FIRST_CLOCKED_SLICE: u32 = 1 << 4;
/// The rounds in which a block may do nothing but spin before it is set aside.
const PATIENCE: u32 = 4;
/// What `%clock` gains for each operation of a block: about the latency of dependent arithmetic.
const CYCLES_PER_OPERATION: u64 = 16;

pub(super) struct Grid {
    launch: Arc<Launch>,
    /// The index of the next block to begin. It may run past the end.
    next: AtomicU64,
    ended: AtomicU64,
    /// Blocks that have begun and that no worker holds.
    waiting: Mutex<VecDeque<Resident>>,
    /// As many as the GPU would hold at once. Programs may count on no more running together, nor on fewer.
    most_resident: usize,
}

struct Resident {
    block: Box<Block>,
    clock: u64,
    slice: u32,
}

impl Grid {
    pub fn new(launch: Arc<Launch>) -> Grid {
        let most_resident = (launch.device.sm_count as usize * launch.blocks_per_sm as usize).max(1);
        Grid { launch, next: AtomicU64::new(0), ended: AtomicU64::new(0), waiting: Mutex::default(), most_resident }
    }

    pub fn ended(&self) -> u64 {
        self.ended.load(Relaxed)
    }

    pub fn is_done(&self) -> bool {
        self.ended() == self.launch.blocks()
    }

    pub fn can_admit(&mut self) -> bool {
        *self.next.get_mut() < self.launch.blocks() && self.waiting.get_mut().len() < self.most_resident
    }

    pub fn resident(&mut self) -> impl Iterator<Item = &Block> {
        self.waiting.get_mut().iter().map(|resident| &*resident.block)
    }

    /// Works until one worker has run a quantum of warp instructions, a block faults, or nothing is left.
    pub fn run(&self, threads: usize, quantum: u64, now: u64) -> (Counts, Option<Fault>) {
        let stop = AtomicBool::new(false);
        let work = || {
            Worker {
                grid: self,
                stop: &stop,
                quantum,
                now,
                port: Port::direct(),
                counts: Counts::default(),
                ended: 0,
                shuffler: Shuffler::new(&self.launch, self.most_resident, now),
            }
            .run()
        };
        let helpers = (threads as u64).min(self.launch.blocks() - self.ended()).saturating_sub(1);
        if helpers == 0 {
            return work();
        }
        std::thread::scope(|scope| {
            // If the host has no more threads to give, fewer do the work.
            let helpers: Vec<_> =
                (0..helpers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
            let (mut counts, mut fault) = work();
            for helper in helpers {
                let (more, other) = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                counts += more;
                fault = fault.or(other);
            }
            (counts, fault)
        })
    }
}

struct Worker<'a> {
    grid: &'a Grid,
    stop: &'a AtomicBool,
    quantum: u64,
    now: u64,
    port: Port,
    counts: Counts,
    ended: u64,
    shuffler: Option<Shuffler>,
}

/// Why a worker let go of a block.
enum Outcome {
    Ended,
    Spinning,
    Interrupted,
}

impl Worker<'_> {
    fn run(mut self) -> (Counts, Option<Fault>) {
        let fault = self.take_blocks().err();
        self.stop.fetch_or(fault.is_some() || self.counts.warp_instructions >= self.quantum, Relaxed);
        self.grid.ended.fetch_add(self.ended, Relaxed);
        (self.counts, fault)
    }

    fn take_blocks(&mut self) -> Result<(), Fault> {
        let waiting = &self.grid.waiting;
        let mut held = waiting.lock().pop_front().or_else(|| self.begin(None));
        while let Some(mut resident) = held {
            held = match self.run_block(&mut resident)? {
                Outcome::Ended => {
                    self.ended += 1;
                    self.begin(Some(resident.block)).or_else(|| waiting.lock().pop_front())
                }
                Outcome::Spinning => {
                    let mut waiting = waiting.lock();
                    waiting.push_back(resident);
                    (waiting.len() < self.grid.most_resident)
                        .then(|| self.begin(None))
                        .flatten()
                        .or_else(|| waiting.pop_front())
                }
                Outcome::Interrupted => {
                    // A block that has had the whole turn to itself may be spinning on a plain load.
                    let mut waiting = waiting.lock();
                    waiting.push_back(resident);
                    if self.ended == 0
                        && self.counts.warp_instructions >= super::QUANTUM
                        && waiting.len() < self.grid.most_resident
                    {
                        waiting.extend(self.begin(None));
                    }
                    None
                }
            };
        }
        Ok(())
    }

    /// Starts the grid's next block, in the room of one that has ended if there is one.
    fn begin(&self, room: Option<Box<Block>>) -> Option<Resident> {
        let launch = &self.grid.launch;
        let index = Some(self.grid.next.fetch_add(1, Relaxed)).filter(|&index| index < launch.blocks())?;
        let index = self.shuffler.as_ref().map_or(index, |shuffler| shuffler.block(index));
        let mut block = room.unwrap_or_else(|| Box::new(Block::new(launch.clone())));
        block.start(index, (index % u64::from(launch.device.sm_count)) as u32);
        let slice = if launch.kernel.reads_clock { FIRST_CLOCKED_SLICE } else { SLICE };
        Some(Resident { block, clock: self.now, slice })
    }

    fn run_block(&mut self, Resident { block, clock, slice }: &mut Resident) -> Result<Outcome, Fault> {
        let mut spins = 0;
        while !block.is_done() {
            let left = self.quantum.saturating_sub(self.counts.warp_instructions);
            if left == 0 || self.stop.load(Relaxed) {
                return Ok(Outcome::Interrupted);
            }
            let mut only_spun = true;
            let (warps, turn) = match &mut self.shuffler {
                Some(shuffler) => shuffler.turn(block.runnable()),
                None => (block.runnable(), *slice),
            };
            *slice = SLICE.min(*slice * 2);
            let round = warps.into_iter().try_for_each(|warp| {
                let turn = left.min(turn.into()) as u32;
                let mut budget = turn;
                self.port.cycle = *clock;
                let stop = block.run(warp, &mut self.port, &mut budget)?;
                *clock += u64::from(turn - budget) * CYCLES_PER_OPERATION;
                only_spun &= stop != Stop::Budget || self.shuffler.is_some();
                spins += u32::from(stop == Stop::Spinning);
                Ok(())
            });
            self.counts += block.take_counts();
            round?;
            spins = if only_spun { spins } else { 0 };
            if spins >= PATIENCE * block.runnable().len().max(1) && !block.is_done() {
                return Ok(Outcome::Spinning);
            }
        }
        Ok(Outcome::Ended)
    }
}
