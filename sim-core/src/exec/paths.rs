//! Divergence: which lanes of a warp run next, and where they meet again.
//!
//! A branch splits a path in two, and both end at a join at the branch's post-dominator. A call makes a join too,
//! which ends at the return. Lanes that reach a join wait for the rest, which keeps code that relies on lockstep
//! working. They go on alone if the rest wait for them in turn, or spin, which keeps locks and `__syncwarp` working.

use super::LaneMask;
use super::op::NEVER;
use super::registers::Frame;

/// Turns of a polling loop after which other paths and warps get a turn.
const SPINS: u8 = 16;
/// How many of those a join waits before its lanes go on alone.
const PATIENCE: u8 = 2;

const NO_JOIN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum State {
    #[default]
    Ready,
    /// Waits in the operation before `pc` for other lanes of the warp.
    Gathering,
    /// Waits in the operation before `pc` for other warps.
    AtBarrier,
}

/// Lanes that run together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Path {
    pub pc: u32,
    pub lanes: LaneMask,
    pub frame: Frame,
    pub state: State,
    join: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
struct Join {
    /// How the lanes go on. It holds those that have arrived.
    next: Path,
    /// The lanes that are still on their way. The entry is free when there are none.
    missing: LaneMask,
    is_call: bool,
    depth: u32,
    waited: u8,
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Paths {
    /// It has no lanes when nothing can run.
    pub current: Path,
    /// The `pc` at which the current path reaches its join.
    pub stop: u32,
    /// The lanes that have not exited.
    pub live: LaneMask,
    /// Ready paths run from the back.
    others: Vec<Path>,
    joins: Vec<Join>,
    spins: u8,
    /// Whether the current path had all live lanes, and has given them up to wait at a barrier.
    parked: bool,
}

impl Paths {
    pub fn start(&mut self, lanes: LaneMask) {
        self.current = Path { lanes, join: NO_JOIN, ..Path::default() };
        (self.stop, self.live, self.spins, self.parked) = (NEVER, lanes, 0, false);
        self.others.clear();
        self.joins.clear();
    }

    /// Makes sure that the current path can run, if any can. It follows every other change.
    #[inline]
    pub fn settle(&mut self) -> bool {
        (!self.current.lanes.is_empty() && self.current.pc != self.stop) || (!self.parked && self.switch())
    }

    fn switch(&mut self) -> bool {
        loop {
            let Path { lanes, join, .. } = self.current;
            if !lanes.is_empty() {
                if self.current.pc != self.stop {
                    return true;
                }
                self.current.lanes = LaneMask::NONE;
                self.arrive(join, lanes);
            }
            if let Some(index) = self.others.iter().rposition(|path| path.state == State::Ready) {
                self.current = self.others.remove(index);
                self.stop = self.stop_of(self.current.join);
            } else if !self.release(|_| true) {
                return false;
            }
        }
    }

    /// Sends some lanes of the current path elsewhere. The rest fall through.
    pub fn branch(&mut self, jumps: impl IntoIterator<Item = (u32, LaneMask)>, reconverge: u32) {
        let all = self.current.lanes;
        for (pc, lanes) in jumps.into_iter().filter(|(_, lanes)| !lanes.is_empty()) {
            if lanes == self.current.lanes {
                self.current.pc = pc;
                return;
            }
            if reconverge != NEVER && reconverge != self.stop {
                self.open_join(reconverge, all, false);
            }
            self.current.lanes -= lanes;
            let mut other = Path { pc, lanes, ..self.current };
            if self.current.pc == self.stop || (pc != self.stop && pc < self.current.pc) {
                std::mem::swap(&mut self.current, &mut other);
            }
            if other.pc == self.stop {
                self.arrive(other.join, other.lanes);
            } else {
                self.others.push(other);
            }
        }
    }

    /// Sends some lanes of the current path into functions. The rest wait for them to return.
    pub fn call(&mut self, callees: impl IntoIterator<Item = (u32, LaneMask)>, frame: Frame) {
        self.open_join(self.current.pc, self.current.lanes, true);
        for (pc, lanes) in callees {
            self.current.lanes -= lanes;
            self.others.push(Path { pc, lanes, frame, ..self.current });
        }
        let skipping = std::mem::take(&mut self.current.lanes);
        self.arrive(self.current.join, skipping);
    }

    /// How deeply branches and calls are nested on the current path.
    pub fn depth(&self) -> u32 {
        self.joins.get(self.current.join as usize).map_or(0, |join| join.depth)
    }

    /// The `pc` of each call that the current path is inside, the innermost first.
    pub fn callers(&self) -> impl Iterator<Item = u32> {
        let join = |index: u32| self.joins.get(index as usize);
        let enclosing = std::iter::successors(join(self.current.join), move |inner| join(inner.next.join));
        enclosing.filter(|join| join.is_call).map(|join| join.next.pc - 1)
    }

    /// Returns some lanes from their function, and gives the `pc` and frame that they go back to.
    pub fn leave(&mut self, lanes: LaneMask) -> (u32, Frame) {
        self.current.lanes -= lanes;
        let mut index = self.current.join;
        loop {
            let Join { next, is_call, .. } = self.joins[index as usize];
            if is_call {
                self.arrive(index, lanes);
                return (next.pc, next.frame);
            }
            self.excuse(index as usize, lanes);
            index = next.join;
        }
    }

    pub fn exit(&mut self, lanes: LaneMask) {
        self.current.lanes -= lanes;
        self.live -= lanes;
        for index in 0..self.joins.len() {
            self.excuse(index, lanes);
        }
    }

    /// Counts a turn of a polling loop. Every so often it lets other lanes run and says that other warps should.
    pub fn spin(&mut self) -> bool {
        self.spins = (self.spins + 1) % SPINS;
        if self.spins != 0 {
            return false;
        }
        if self.current.lanes != self.live {
            self.others.insert(0, self.current);
            self.current.lanes = LaneMask::NONE;
            for join in self.joins.iter_mut().filter(|join| join.holds_lanes()) {
                join.waited = PATIENCE.min(join.waited + 1);
            }
            self.release(|join| join.waited == PATIENCE);
        }
        true
    }

    /// Makes some lanes of the current path wait.
    pub fn hold(&mut self, lanes: LaneMask, state: State) {
        self.current.lanes -= lanes;
        self.others.push(Path { lanes, state, ..self.current });
    }

    /// A quicker way to hold a converged warp at a barrier that gives no result.
    pub fn park(&mut self) {
        (self.current.lanes, self.parked) = (LaneMask::NONE, true);
    }

    /// Lets the warp go on from a barrier.
    #[inline]
    pub fn pass_barrier(&mut self) {
        if std::mem::take(&mut self.parked) {
            self.current.lanes = self.live;
        } else {
            self.change(self.live, State::Ready);
        }
        self.settle();
    }

    pub fn held(&self, state: State) -> impl Iterator<Item = &Path> {
        self.others.iter().filter(move |path| path.state == state)
    }

    /// Moves held lanes into another state, and merges the paths that then differ in nothing but their lanes.
    pub fn change(&mut self, lanes: LaneMask, state: State) {
        for path in std::mem::take(&mut self.others) {
            for part in [Path { lanes: path.lanes - lanes, ..path }, Path { lanes: path.lanes & lanes, state, ..path }]
            {
                match self.others.iter_mut().find(|other| Path { lanes: part.lanes, ..**other } == part) {
                    Some(twin) => twin.lanes |= part.lanes,
                    None => self.others.extend((!part.lanes.is_empty()).then_some(part)),
                }
            }
        }
    }

    /// Where all live lanes are. Those at a join have no state.
    pub fn positions(&self) -> impl Iterator<Item = (u32, Option<State>, LaneMask)> {
        let paths = self.others.iter().chain([&self.current]).map(|path| (path.pc, Some(path.state), path.lanes));
        let joined =
            self.joins.iter().filter(|join| join.holds_lanes()).map(|join| (join.next.pc, None, join.next.lanes));
        let parked = self.parked.then_some((self.current.pc, Some(State::AtBarrier), self.live));
        paths.chain(joined).chain(parked).filter(|(.., lanes)| !lanes.is_empty())
    }

    fn stop_of(&self, join: u32) -> u32 {
        self.joins.get(join as usize).filter(|join| !join.is_call).map_or(NEVER, |join| join.next.pc)
    }

    fn open_join(&mut self, pc: u32, missing: LaneMask, is_call: bool) {
        let next = Path { pc, lanes: LaneMask::NONE, ..self.current };
        let join = Join { next, missing, is_call, depth: self.depth() + 1, waited: 0 };
        while self.joins.last().is_some_and(|last| last.missing.is_empty()) {
            self.joins.pop();
        }
        // Free entries below the top are looked for only nearby, so that a deep recursion stays linear.
        let nearby = self.joins.len().saturating_sub(u32::BITS as usize)..self.joins.len();
        let index = nearby.into_iter().find(|&index| self.joins[index].missing.is_empty()).unwrap_or_else(|| {
            self.joins.push(join);
            self.joins.len() - 1
        });
        self.joins[index] = join;
        self.current.join = index as u32;
        self.stop = self.stop_of(self.current.join);
    }

    fn arrive(&mut self, join: u32, lanes: LaneMask) {
        self.joins[join as usize].next.lanes |= lanes;
        self.excuse(join as usize, lanes);
    }

    /// Stops a join from waiting for some lanes.
    fn excuse(&mut self, index: usize, lanes: LaneMask) {
        let join = &mut self.joins[index];
        if !(join.missing & lanes).is_empty() {
            join.missing -= lanes;
            if join.missing.is_empty() && !join.next.lanes.is_empty() {
                self.others.push(join.next);
            }
        }
    }

    /// Lets the lanes at the innermost of the chosen joins go on alone.
    fn release(&mut self, chosen: impl Fn(&Join) -> bool) -> bool {
        let candidates = self.joins.iter_mut().filter(|join| join.holds_lanes() && chosen(join));
        let Some(join) = candidates.max_by_key(|join| join.depth) else { return false };
        self.others.push(join.next);
        (join.next.lanes, join.waited) = (LaneMask::NONE, 0);
        true
    }
}

impl Join {
    fn holds_lanes(&self) -> bool {
        !self.missing.is_empty() && !self.next.lanes.is_empty()
    }
}
