//! Holds every vector operation, on every instruction set, to its scalar meaning.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Entry, File, TABLE};
use crate::exec::op::Op;
use crate::exec::scalar::Scalar;
use crate::exec::testing::Fixture;
use crate::exec::{Simd, WARP_SIZE};
use crate::memory::AddressSpace;

const UNTOUCHED: u64 = 0x5a5a_5a5a_5a5a_5a5a;

fn value() -> impl Strategy<Value = u64> {
    let singles =
        [0.0, 0.5, 1.0, 2.5, 0.999_999_94, 2_147_483_648.0, 8.507_059e37, f32::MIN_POSITIVE, f32::INFINITY, f32::NAN];
    let doubles = [0.0, 1.0, f32::MAX as f64, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];
    let edges: Vec<u64> = (singles.iter().flat_map(|x| [x.to_bits(), (-x).to_bits()]).map(u64::from))
        .chain(doubles.iter().flat_map(|x| [x.to_bits(), (-x).to_bits()]))
        .chain([0x8000, 32, 64, 256])
        .collect();
    let near_edge = (prop::sample::select(edges), -1..=1i64).prop_map(|(edge, step)| edge.wrapping_add_signed(step));
    prop_oneof![2 => near_edge, 1 => any::<u64>(), 1 => 0..70u64, 1 => (-160.0..140.0f32).prop_map(|x| x.to_bits().into()), 1 => (-9.0..9.0f32).prop_map(|x| x.to_bits().into())]
}

/// Each thread has three inputs, a word that says whether it takes part, and the result.
fn kernel(entry: &Entry, mnemonic: &str) -> String {
    let register = |file, n| match file {
        File::Predicate => format!("%p{n}"),
        File::Narrow => format!("%r{n}"),
        File::Wide => format!("%d{n}"),
    };
    let mut body = "mad.wide.u32 %d9, %t, 40, %buffer;".to_owned();
    for n in 0..5 {
        let at = 8 * n;
        body += &format!(
            "ld.u64 %d{n}, [%d9+{at}]; ld.u32 %r{n}, [%d9+{at}]; bfe.u32 %r9, %r{n}, 0, 1; setp.ne.u32 %p{n}, %r9, 0;"
        );
    }
    let sources: Vec<_> = entry.inputs.iter().enumerate().map(|(n, &file)| register(file, n)).collect();
    body += &format!("@%p3 {mnemonic} {}, {};", register(entry.result, 4), sources.join(", "));
    body + match entry.result {
        File::Predicate => "selp.u64 %d4, 1, 0, %p4; st.u64 [%d9+32], %d4;",
        File::Narrow => "st.u32 [%d9+32], %r4;",
        File::Wide => "st.u64 [%d9+32], %d4;",
    }
}

#[test]
fn every_vector_operation_agrees_with_its_scalar_meaning() {
    let memory = AddressSpace::for_tests();
    let mut runner = TestRunner::new(Config { cases: 1, rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let inputs = prop::collection::vec([value(), value(), value(), value()], 24 * WARP_SIZE);
    let samples: Vec<_> = (0..3).map(|_| inputs.new_tree(&mut runner).unwrap().current()).collect();
    for entry in TABLE {
        for written in entry.mnemonics.split_whitespace() {
            let mirrored = written.replace("setp.lt", "setp.gt").replace("setp.le", "setp.ge");
            for mnemonic in std::collections::BTreeSet::from([written, &mirrored]) {
                let text = Fixture::source("", &kernel(entry, mnemonic));
                let module = ptx_frontend::Module::parse(&*text).unwrap();
                let body = module.body(&module.functions[0]).unwrap();
                let instruction = body.instructions.iter().find(|instruction| instruction.guard.is_some()).unwrap();
                let scalar = Scalar::decode(instruction).unwrap().unwrap();
                let width = if entry.result == File::Predicate { 1 } else { 8 * scalar.result().bytes() };
                for (simd, sample) in Simd::available().zip(&samples) {
                    let fixture = Fixture::load(&text, memory.clone(), simd).unwrap();
                    let is_entry = |op: &Op| op.handler.is_some_and(|handler| std::ptr::eq(handler, entry.handler));
                    assert!(fixture.kernel.program.ops.iter().any(is_entry), "{mnemonic}");
                    // A warp with one delicate lane falls back as a whole, so every other warp runs a single lane.
                    let takes_part = |thread: usize, word: u64| match thread / WARP_SIZE % 2 {
                        0 => word & 3 != 0,
                        _ => thread % WARP_SIZE == thread / WARP_SIZE,
                    };
                    let rows = sample
                        .iter()
                        .enumerate()
                        .map(|(t, &[a, b, c, d])| [a, b, c, takes_part(t, d).into(), UNTOUCHED]);
                    for [a, b, c, active, got] in
                        fixture.run(1, sample.len() as u32, &rows.collect::<Vec<_>>()).unwrap()
                    {
                        let want = if active == 1 { scalar.eval([a, b, c, 0], false).0 } else { UNTOUCHED };
                        assert_eq!(
                            (got ^ want) << (64 - width),
                            0,
                            "{mnemonic} {a:#x} {b:#x} {c:#x} on {simd:?}: {got:#x}, not {want:#x}"
                        );
                    }
                }
            }
        }
    }
}
