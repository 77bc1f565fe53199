use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ptx_frontend::ast::{Body, Operand, RegId};
use ptx_frontend::flow::{Allocation, Flow, accesses};

use crate::{body, kernel};

/// Where lanes meet after the first instruction, which is a branch.
fn meeting(statements: &str) -> Option<usize> {
    Flow::new(&body(&kernel(statements))).reconvergence(0)
}

#[test]
fn lanes_meet_where_both_arms_join() {
    assert_eq!(meeting("@%p0 bra B; brkpt; bra J; B: brkpt; J: brkpt; ret;"), Some(4));
    assert_eq!(meeting("L: @%p0 bra L; brkpt; ret;"), Some(1));
    assert_eq!(meeting("@%p0 bra B; brkpt; ret; B: brkpt; ret;"), None);
}

#[test]
fn an_early_exit_does_not_spoil_the_meeting() {
    assert_eq!(meeting("@%p0 bra J; @%p1 bra X; brkpt; J: brkpt; X: ret;"), Some(3));
    assert_eq!(meeting("@%p0 bra J; @%p1 bra J; brkpt; trap; J: brkpt; ret;"), Some(4));
    // The early exit is the loop's only one.
    assert_eq!(meeting("L: @%p0 bra J; @%p1 bra X; J: brkpt; bra L; X: ret;"), Some(2));
    assert_eq!(meeting("L: @%p0 bra L; brkpt; bra L;"), Some(0));
}

#[test]
fn loops_are_found() {
    let flow = Flow::new(&body(&kernel("brkpt; L: brkpt; @%p0 bra L; ret;")));
    assert_eq!([0, 1, 2, 3].map(|at| flow.in_loop(at)), [false, true, true, false]);
}

#[test]
fn stores_and_barriers_write_no_register() {
    let module =
        kernel("@%p0 st.u32 [%rd0], %r0; bar.sync %r0; bar.red.popc.u32 %r0, 0, !%p0; shfl.up.b32 %r0|%p0, %r0, 1, 0;");
    let counts = body(&module)
        .instructions
        .iter()
        .map(accesses)
        .map(|found| (found.reads.len(), found.writes.len()))
        .collect::<Vec<_>>();
    assert_eq!(counts, [(3, 0), (1, 0), (1, 1), (1, 2)]);
}

#[test]
fn a_long_chain_of_values_needs_few_slots() {
    let link = |n: usize| format!("@%p0 bra L{n}; st.u32 [%rd0], %r{n}; L{n}: add.u32 %r{}, %r{n}, 1;", n + 1);
    let module = kernel(&(0..10_000).map(link).collect::<String>());
    let body = body(&module);
    let found = Allocation::new(&body, &Flow::new(&body));
    assert_eq!((found.predicates, found.narrow, found.wide, found.peak_words), (1, 1, 1, 3));
}

/// Runs a body with guards taken from `luck`, and returns, for each read, the step whose write it sees.
fn reads(body: &Body, mut luck: u64, place: impl Fn(RegId) -> u32) -> Vec<usize> {
    let (mut seen, mut writers, mut at) = (Vec::new(), [0; 16], 0);
    for step in 1..64 {
        let Some(instruction) = body.instructions.get(at) else { break };
        (at, luck) = (at + 1, luck >> 1);
        if instruction.guard.is_none() || luck & 1 == 1 {
            let found = accesses(instruction);
            seen.extend(
                found.reads.iter().skip(instruction.guard.iter().count()).map(|&reg| writers[place(reg) as usize]),
            );
            found.writes.iter().for_each(|&reg| writers[place(reg) as usize] = step);
            if let [Operand::Label(target)] = instruction.operands[..] {
                at = target;
            }
        }
    }
    seen
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn sharing_slots_never_changes_what_a_read_sees(
        steps in prop::collection::vec((0..3, 0..5, 0..12usize, 0..12usize), 1..14),
        luck: u64,
    ) {
        let statement = |(at, &(guard, kind, a, b)): (usize, &(i32, i32, usize, usize))| {
            let operation = match kind {
                0 => format!("bra L{}", a % steps.len()),
                1 | 2 => format!("mov.u32 %r{a}, 0"),
                _ => format!("mov.u32 %r{a}, %r{b}"),
            };
            format!("L{at}: {} {operation};", if guard == 0 { "@%p0" } else { "" })
        };
        let module = kernel(&steps.iter().enumerate().map(statement).collect::<String>());
        let body = body(&module);
        let slots = Allocation::new(&body, &Flow::new(&body)).slots;
        prop_assert_eq!(reads(&body, luck, |reg| slots[reg.0 as usize]), reads(&body, luck, |reg| reg.0));
    }
}
