use super::*;
use crate::exec::testing::Fixture;
use crate::timing::tests::config;

/// A letter for each operation of a kernel's body: its unit's, `B` for a branch, or `L` and `S` for loads and stores.
fn letters(sets: &[&str], body: &str) -> String {
    let fixture = Fixture::new(".shared .align 16 .b8 tile[1024];", body);
    let program = Program::new(&fixture.kernel, &config("h100", sets));
    let letter = |op: &Op| match (op.role, op.unit) {
        (Role::Wait, _) => None,
        (Role::Branch, _) => Some('B'),
        (Role::Access, _) => Some(if op.result == UNREAD { 'S' } else { 'L' }),
        (_, Unit::Control) => None,
        (_, unit) => format!("{unit:?}").to_lowercase().chars().next(),
    };
    // The kernel's `ret`, and the one that lowering adds.
    program.ops.iter().filter_map(letter).collect::<String>().strip_suffix("BB").unwrap().into()
}

const DOT: &str = "
    ld.global.f32 %r0, [%buffer]; fma.rn.f32 %t, %r0, %r0, %t;
    ld.global.f32 %r1, [%buffer+4]; fma.rn.f32 %t, %r1, %r1, %t;
    ld.global.f32 %r2, [%buffer+8]; fma.rn.f32 %t, %r2, %r2, %t; st.global.f32 [%buffer], %t;";

#[test]
fn without_the_mapping_each_instruction_issues_in_order() {
    assert_eq!(letters(&["machine.enabled=false"], DOT), "LLfLfLfS");
}

#[test]
fn loads_move_up_as_far_as_registers_allow() {
    assert_eq!(letters(&[], DOT), "LLLfffS");
    assert_eq!(letters(&["machine.hoisted_registers=2"], DOT), "LLfLffS");
}

#[test]
fn a_load_stays_behind_a_store_that_it_may_overlap() {
    let body = |address: &str| {
        format!(
            "
        cvt.u64.u32 %d0, %t; ld.global.u32 %r0, [%buffer]; st.global.u32 [%buffer], %r0;
        ld.global.u32 %r1, [{address}]; st.global.u32 [%buffer+8], %r1;"
        )
    };
    assert_eq!(letters(&[], &body("%d0")), "LSLS");
    assert_eq!(letters(&[], &body("%buffer+4")), "LLSS");
}

#[test]
fn an_address_takes_one_operation() {
    let body = "cvta.to.global.u64 %d0, %buffer; mul.wide.u32 %d1, %t, 4; add.s64 %d2, %d0, %d1; add.s64 %d3, %d2, 64;
        st.global.u32 [%d3], %t;";
    assert_eq!(letters(&[], body), "fS");
}

#[test]
fn a_division_expands() {
    let letters = letters(&[], "div.rn.f32 %r0, %t, %t; st.global.f32 [%buffer], %r0;");
    assert_eq!(['s', 'f'].map(|unit| letters.matches(unit).count()), [2, 5]);
}

#[test]
fn shared_loads_join_only_if_aligned() {
    let loads = |shift: u32| {
        let load = |word: u32| format!("ld.shared.f32 %r{word}, [%r9+{}];", 4 * word);
        let body = format!(
            "shl.b32 %r9, %t, {shift}; {} st.global.v4.f32 [%buffer], {{%r0, %r1, %r2, %r3}};",
            (0..4).map(load).collect::<String>()
        );
        letters(&[], &body).matches('L').count()
    };
    assert_eq!([2, 3, 4].map(loads), [4, 2, 1]);
}

#[test]
fn only_a_short_branch_becomes_guards() {
    let body = |stores: usize| {
        format!("setp.eq.u32 %p0, %t, 0; @%p0 bra END; {} END:", "st.global.u32 [%buffer], %t;".repeat(stores))
    };
    assert_eq!(letters(&[], &body(2)), "iSS");
    assert_eq!(letters(&[], &body(8)), "iBSSSSSSSS");
}
