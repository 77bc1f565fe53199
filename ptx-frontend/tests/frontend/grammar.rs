use ptx_frontend::Module;
use ptx_frontend::ast::Operand::*;
use ptx_frontend::ast::{Linkage, Operand, RegId, Relocation, Space, Symbol, Type};

use crate::{body, kernel};

const SAMPLE: &str = include_str!("grammar.ptx");

fn reg(number: u32) -> Operand<'static> {
    Reg(RegId(number))
}

#[test]
fn headers_and_variables() {
    let module = Module::parse(SAMPLE).unwrap();
    module.validate().unwrap();
    assert_eq!((module.version, module.target, module.address_size), ((8, 4), 90, 64));
    assert_eq!(module.files.values().collect::<Vec<_>>(), ["/src/café.cu", "/src/b.h"]);
    let variable = |name: &str| module.variables.iter().find(|variable| variable.name == name).unwrap();
    assert_eq!(
        (variable("dynamic").size, variable("dynamic").align, variable("dynamic").linkage),
        (0, 16, Linkage::Extern)
    );
    assert!(variable("counter").managed);
    assert_eq!(
        (variable("grid").size, &variable("grid").data),
        (16, &[1f32, -2.0, 3.0].map(f32::to_le_bytes).concat())
    );
    assert_eq!((&variable("pair").data[..], variable("blank").align), (&[1, 0, 255, 255][..], 4));
    let counter = |offset, addend, bytes| Relocation { offset, symbol: "counter".into(), addend, generic: true, bytes };
    assert_eq!(variable("table").relocations[0], counter(0, 4, 0..8));
    assert_eq!(
        (&variable("packed").data[..], &variable("packed").relocations[0]),
        (&[9, 0, 0x12][..], &counter(1, 0, 1..2))
    );
    assert_eq!(
        (variable("numbered1").size, variable("old_image").ty, variable("old_image").space),
        (4, Type::TexRef, Space::Global)
    );

    let all = module.functions.last().unwrap();
    assert_eq!(all.params.iter().map(|param| (param.size, param.align)).collect::<Vec<_>>(), [(8, 8), (24, 8)]);
    assert_eq!((all.tuning.max_threads, all.tuning.max_registers), (Some([64, 2, 1]), Some(32)));
    let double = module.body(&module.functions[1]).unwrap();
    assert_eq!((double.return_registers, double.param_registers), (vec![Some(RegId(0))], vec![Some(RegId(1))]));
}

#[test]
fn every_form_of_operand() {
    let module = Module::parse(SAMPLE).unwrap();
    let body = body(&module);
    let selected = |number, selector, negated| Selected { reg: RegId(number), selector, negated };
    let wanted = [
        vec![reg(0), Address(Box::new(Symbol(Symbol::Param(1), 0)), 8)],
        vec![Vector(vec![reg(2), reg(3), reg(4), reg(5)]), Address(Box::new(reg(0)), -16)],
        vec![
            Pair(Box::new([Vector(vec![reg(2), Sink, Sink, reg(5)]), reg(6)])),
            Image(vec![Symbol(Symbol::Module("image"), 0), Vector(vec![reg(7), reg(8)])]),
        ],
        vec![Pair(Box::new([reg(9), reg(1)])), reg(7), Int(10), Not(RegId(6))],
        vec![reg(10), selected(7, "b0", true), selected(8, "h1", false), selected(11, "", true)],
        vec![reg(7), Special("tid.x")],
        vec![reg(12), Symbol(Symbol::Declared(0), 8)],
        vec![List(vec![Symbol(Symbol::Declared(1), 0)]), reg(12), List(vec![Symbol(Symbol::Declared(2), 0)])],
        vec![reg(7), Targets(vec![9, 10, 11])],
        vec![List(vec![]), Symbol(Symbol::Module("vprintf"), 0), List(vec![])],
        vec![Label(11)],
    ];
    assert_eq!(body.instructions.iter().map(|found| found.operands.clone()).collect::<Vec<_>>(), wanted);
    assert_eq!((body.instructions[5].opcode(), body.instructions[5].modifiers().collect()), ("mov", vec!["u32"]));
    let guarded = &body.instructions[1];
    assert_eq!(&SAMPLE[guarded.span.clone()], "@!%p1 ld.global.L1::evict_last.v4.f32 v, [%rd1+-16]");
    assert_eq!(
        (module.line_of(guarded.span.start), guarded.location, body.locations[1].inlined_at),
        (34, Some(1), Some(0))
    );
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let (clean, saved) =
        (Module::parse(SAMPLE).unwrap(), Module::parse(format!("\u{feff}{}\0", SAMPLE.replace('\n', "\r\n"))).unwrap());
    let operands = |module| body(module).instructions.into_iter().map(|found| found.operands).collect::<Vec<_>>();
    assert_eq!((&clean.variables, operands(&clean)), (&saved.variables, operands(&saved)));
}

#[test]
fn constant_expressions_follow_the_rules_of_c() {
    let cases = [
        ("017 + 0b11 + 0x10U", Int(34)),
        ("-7 / 2", Int(-3)),
        ("-1 >> 60", Int(-1)),
        ("(.u64)-1 >> 60", Int(15)),
        ("-1 < 1U ? 5 : WARP_SZ", Int(32)),
        ("10 - 3 - 2 | 8 & ~0 ^ 1", Int(13)),
        ("7 % 4 == 3 && !0", Int(1)),
        ("-9223372036854775808", Int(i64::MIN)),
        ("1.5e+1 * .5", F64(7.5f64.to_bits())),
        ("0f7FA00001", F32(0x7fa0_0001)),
        ("0d7FF0000000000001", F64(0x7ff0_0000_0000_0001)),
    ];
    for (text, wanted) in cases {
        assert_eq!(body(&kernel(&format!("mov.b64 %rd0, {text};"))).instructions[0].operands[1], wanted, "{text}");
    }
}

#[test]
fn inner_blocks_hide_registers_and_labels() {
    let module =
        kernel("L: mov.b32 %r1, %r5; { .reg .b32 %r<2>; bra L; L: mov.b32 %r1, %r5; } { bra L; } mov.b32 %r1, 0;");
    let operands: Vec<_> = body(&module).instructions.into_iter().map(|found| found.operands).collect();
    assert_eq!(
        operands,
        [vec![reg(0), reg(1)], vec![Label(2)], vec![reg(2), reg(1)], vec![Label(0)], vec![reg(0), Int(0)]]
    );
}
