//! The tools that are attached to a block, and the points at which they look at it.

use std::ops::Range;
use std::sync::Arc;

use ptx_frontend::ast::Space;

use super::context::split_generic;
use super::op::Op;
use super::port::Mode;
use super::tally::Tally;
use super::watch::{Manner, Watch};
use super::{Access, AccessKind, Context, Counts, LaneMask, Launch, WARP_SIZE, interpret};

#[derive(Default)]
pub(super) struct Probes {
    pub tally: Option<Box<Tally>>,
    pub watch: Option<Box<Watch>>,
}

impl Clone for Probes {
    /// A copy of a block only tries things out, so no tool sees it.
    fn clone(&self) -> Probes {
        Probes::default()
    }
}

impl Probes {
    pub fn new(launch: &Arc<Launch>) -> Probes {
        Probes { tally: Tally::new(&launch.kernel), watch: Watch::new(launch) }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.tally.is_some() | self.watch.is_some()
    }

    pub fn start(&mut self, index: u64, threads: u32) {
        self.tally.iter_mut().for_each(|tally| tally.entered(0, threads));
        self.watch.iter_mut().for_each(|watch| watch.start(index));
    }
}

impl Context<'_> {
    /// [`interpret::run`] under the eyes of the tools.
    #[inline(never)]
    pub(super) fn run_probed(&mut self, budget: u32) -> (interpret::Event, Counts) {
        let steps = self.watched(|watch, cx| watch.before_running(cx));
        if steps.is_some() {
            // The checks must see effects in the order in which they happen. They run on one thread, so none need wait.
            self.port.mode = Mode::Direct;
        }
        let (start, lanes) = (self.paths.current.pc, self.paths.current.lanes);
        let outcome = interpret::run(self, if steps == Some(true) { 1 } else { budget });
        if let Some(tally) = &mut self.probes.tally {
            tally.ran(start, self.paths.current.pc, lanes);
        }
        outcome
    }

    /// Lets the watch, if there is one, look at this context.
    #[inline(always)]
    pub(super) fn watched<T>(&mut self, look: impl FnOnce(&mut Watch, &Context) -> T) -> Option<T> {
        let mut watch = self.probes.watch.take()?;
        let outcome = look(&mut watch, self);
        self.probes.watch = Some(watch);
        Some(outcome)
    }

    /// Shows the watch a whole warp's access. Gives `false` if it must go lane by lane.
    #[inline(always)]
    pub(super) fn watch_warp(&mut self, op: &Op, access: &Access, range: Range<u64>, uniform: bool) -> bool {
        let pc = self.pc_of(op);
        self.watched(|watch, cx| watch.access(cx, pc, access, range, Manner::Warp { uniform })) != Some(false)
    }

    /// Shows the watch one lane's access, with the bytes that it is about to write.
    #[inline(never)]
    pub(super) fn watch_lane(
        &mut self,
        space: Option<Space>,
        kind: AccessKind,
        lane: usize,
        range: Range<u64>,
        data: &[u8],
    ) {
        let bytes = range.end.wrapping_sub(range.start);
        let at = self.resolve(space, kind, range.start, bytes);
        // SAFETY: `resolve` has checked the range for every lane.
        let present =
            at.map(|at| unsafe { std::slice::from_raw_parts(at.host.add(lane * at.lane_stride), bytes as usize) });
        let (space, address) = match space {
            Some(Space::Const) => (Space::Const, self.device().memory.constant_window().start + range.start),
            Some(space) => (space, range.start),
            None => split_generic(range.start),
        };
        let access =
            Access { space, kind, bytes: bytes as u32, lanes: LaneMask::only(lane), addresses: [address; WARP_SIZE] };
        let manner = Manner::Lane { changes_nothing: present == Some(data) };
        self.watched(|watch, cx| watch.access(cx, cx.pc, &access, address..address.saturating_add(bytes), manner));
    }

    #[inline(always)]
    pub(super) fn pc_of(&self, op: &Op) -> u32 {
        ((std::ptr::from_ref(op).addr() - self.program.ops.as_ptr().addr()) / size_of::<Op>()) as u32
    }

    /// The operation to name for `pc`: itself, or the call from the program's own code that led to it.
    #[inline]
    pub(super) fn blame(&self, pc: u32) -> u32 {
        let is_own = |&pc: &u32| !self.launch.kernel.info[pc as usize].in_toolkit;
        if self.frame == Default::default() {
            pc
        } else {
            [pc].into_iter().chain(self.paths.callers()).find(is_own).unwrap_or(pc)
        }
    }
}
