//! `mbarrier`: barriers in shared memory that count threads and bytes, and that are polled and not waited on.

use ptx_frontend::ast::{Instruction, Space, Type};

use super::{Nothing, has, operands_of, space_of};
use crate::exec::{Address, Context, Decoded, Dst, FaultKind, Operands, Src, Trap, WarpOp};

/// The bits of each count in a barrier's eight bytes, whose layout PTX leaves open.
const COUNT_BITS: u32 = 20;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;

#[derive(Clone, Copy)]
pub(super) struct State {
    odd_phase: bool,
    expected: u64,
    pending: u64,
    /// Outstanding bytes. They may arrive before they are expected, so this wraps, with one bit more than a count.
    bytes: u64,
}

impl State {
    fn unpack(word: u64) -> State {
        let count = |index: u32| word >> (index * COUNT_BITS) & COUNT_MASK;
        State {
            odd_phase: word >> 63 == 1,
            expected: count(0),
            pending: count(1),
            bytes: word << 1 >> (2 * COUNT_BITS + 1),
        }
    }

    fn pack(self) -> u64 {
        let bytes = self.bytes << (2 * COUNT_BITS + 1) >> 1;
        u64::from(self.odd_phase) << 63 | bytes | (self.pending & COUNT_MASK) << COUNT_BITS | self.expected & COUNT_MASK
    }

    /// Counts arrivals and bytes, and begins the next phase if nothing is outstanding.
    pub fn count(self, arrivals: u64, more_bytes: i64) -> State {
        let pending = self.pending.wrapping_sub(arrivals);
        let next = State::unpack(State { pending, bytes: self.bytes.wrapping_add_signed(more_bytes), ..self }.pack());
        match (next.pending, next.bytes) {
            (0, 0) => State { odd_phase: !next.odd_phase, pending: next.expected, ..next },
            _ => next,
        }
    }
}

/// Changes the barrier at an address, and gives its state before.
pub(super) fn update(
    cx: &mut Context,
    space: Option<Space>,
    lane: usize,
    address: &Address,
    change: impl FnOnce(State) -> Option<State>,
) -> Result<State, Trap> {
    let (address, mut word) = (cx.address(address, lane), [0; 8]);
    cx.check_alignment(lane, address, word.len())?;
    cx.read(space, lane, address, &mut word)?;
    let state = State::unpack(u64::from_le_bytes(word));
    if let Some(next) = change(state) {
        cx.write(space, lane, address, &next.pack().to_le_bytes())?;
    }
    Ok(state)
}

#[derive(Clone, Copy)]
enum Action {
    Init,
    Arrive {
        drops: bool,
        expects_bytes: bool,
    },
    /// Adds the operand, times this sign, to the outstanding bytes.
    Bytes(i64),
    Test {
        by_parity: bool,
    },
}

struct Mbarrier {
    action: Action,
    space: Option<Space>,
    address: Address,
    operand: Src,
    result: Dst,
}

struct PendingCount(Dst, Src);

pub(super) fn decode(instruction: &Instruction, operands: &mut Operands) -> Decoded {
    let action = match instruction.modifiers().next().unwrap_or_default() {
        "init" => Action::Init,
        "inval" => return Ok(Box::new(Nothing)),
        verb @ ("arrive" | "arrive_drop") => {
            Action::Arrive { drops: verb == "arrive_drop", expects_bytes: has(instruction, "expect_tx") }
        }
        "expect_tx" => Action::Bytes(1),
        "complete_tx" => Action::Bytes(-1),
        "test_wait" | "try_wait" => Action::Test { by_parity: has(instruction, "parity") },
        "pending_count" => {
            let [result, state] = operands_of(instruction, 0)?;
            return Ok(Box::new(PendingCount(operands.dst(result)?, operands.src(state, Type::B64)?)));
        }
        verb => return Err(format!("`mbarrier.{verb}` is not implemented")),
    };
    let mut rest = instruction.operands.iter();
    let mut next = || rest.next().ok_or("an operand is missing");
    let result = match action {
        Action::Arrive { .. } | Action::Test { .. } => operands.dst(next()?)?,
        Action::Init | Action::Bytes(_) => Dst::Sink,
    };
    let space = space_of(instruction);
    let address = operands.address(next()?, space)?;
    let operand = next().map_or(Ok(Src::Immediate(1)), |operand| operands.src(operand, Type::B64))?;
    Ok(Box::new(Mbarrier { action, space, address, operand, result }))
}

impl WarpOp for Mbarrier {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        for lane in cx.lanes {
            let n = cx.get(self.operand, lane);
            if matches!(self.action, Action::Init) && !(1..=COUNT_MASK).contains(&n) {
                let detail = format!("an mbarrier counts 1 to {COUNT_MASK} threads, not {n}");
                return Err(Trap::new(FaultKind::IllegalInstruction, lane, detail));
            }
            let before = update(cx, self.space, lane, &self.address, |state| match self.action {
                Action::Init => Some(State { odd_phase: false, expected: n, pending: n, bytes: 0 }),
                Action::Arrive { drops, expects_bytes } => {
                    let (arrivals, bytes) = if expects_bytes { (1, n as i64) } else { (n, 0) };
                    let expected = state.expected.wrapping_sub(if drops { arrivals } else { 0 });
                    Some(State { expected, ..state }.count(arrivals, bytes))
                }
                Action::Bytes(sign) => Some(state.count(0, sign.wrapping_mul(n as i64))),
                Action::Test { .. } => None,
            })?;
            let result = match self.action {
                Action::Test { by_parity: true } => (before.odd_phase != (n & 1 == 1)).into(),
                Action::Test { by_parity: false } => (before.odd_phase != State::unpack(n).odd_phase).into(),
                _ => before.pack(),
            };
            cx.set(self.result, lane, result);
        }
        Ok(())
    }
}

impl WarpOp for PendingCount {
    fn execute(&self, cx: &mut Context) -> Result<(), Trap> {
        let states = cx.row(self.1);
        cx.set_all(self.0, |lane| State::unpack(states[lane]).pending);
        Ok(())
    }
}
