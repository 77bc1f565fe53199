//! Holds the fast memory paths to a plain model, under random masks and addresses.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::exec::testing::Fixture;
use crate::exec::{Simd, WARP_SIZE};
use crate::memory::AddressSpace;

/// The bytes that the accesses fall into, and each lane's record after them: its offset, its flag and its data.
const AREA: usize = 1024;
const RECORD: usize = 32;

/// Element indices: regular in each half of the warp, with perhaps one lane astray, or random.
fn indices() -> impl Strategy<Value = [usize; WARP_SIZE]> {
    let regular = ([0..48usize, 0..48], 0..3usize, prop::option::of((0..WARP_SIZE, 0..64usize))).prop_map(
        |(bases, step, stray)| {
            let mut indices = std::array::from_fn(|lane| (bases[lane / 16] + lane % 16 * step) % 64);
            stray.into_iter().for_each(|(lane, index)| indices[lane] = index);
            indices
        },
    );
    prop_oneof![3 => regular, 1 => prop::array::uniform32(0..64usize)]
}

fn mask() -> impl Strategy<Value = u32> {
    prop_oneof![
        Just(u32::MAX),
        any::<u32>(),
        (0..32u32).prop_map(|n| 1 << n),
        (0..32u32).prop_map(|n| u32::MAX << n),
        (0..32u32).prop_map(|n| u32::MAX >> n)
    ]
}

/// The type, its registers, and its size.
const SHAPES: [(&str, &str, usize); 6] = [
    ("u8", "%r4", 1),
    ("u16", "%r4", 2),
    ("u32", "%r4", 4),
    ("u64", "%d4", 8),
    ("v2.u32", "{%r4, %r5}", 8),
    ("v4.u32", "{%r4, %r5, %r6, %r7}", 16),
];

/// The modifier, and how `%d3` or `%r3` comes to point into a copy of the area.
const SPACES: [(&str, &str, &str); 6] = [
    (".global", "add.u64 %d3, %buffer, %d1;", "%d3"),
    ("", "add.u64 %d3, %buffer, %d1;", "%d3"),
    (".shared", "mov.u32 %r3, tile; cvt.u32.u64 %r2, %d1; add.u32 %r3, %r3, %r2;", "%r3"),
    (".shared", "mov.u64 %d3, tile; add.u64 %d3, %d3, %d1;", "%d3"),
    ("", "cvta.shared.u64 %d3, tile; add.u64 %d3, %d3, %d1;", "%d3"),
    (".local", "mov.u64 %d3, own; add.u64 %d3, %d3, %d1;", "%d3"),
];

fn kernel(shape: usize, space: usize, stores: bool) -> String {
    let ((ty, data, _), (modifier, point, pointer)) = (SHAPES[shape], SPACES[space]);
    let copy = |label: &str, from: &str, to: &str| {
        format!("mov.u64 %d8, 0; {label}: add.u64 %d9, {from}, %d8; ld.u64 %d10, [%d9]; add.u64 %d9, {to}, %d8; st.u64 [%d9], %d10;
                 add.u64 %d8, %d8, 8; setp.lt.u64 %p1, %d8, {AREA}; @%p1 bra {label};")
    };
    let area = match point {
        _ if point.contains("tile") => "cvta.shared.u64 %d7, tile;",
        _ if point.contains("own") => "cvta.local.u64 %d7, own;",
        _ => "mov.u64 %d7, %buffer;",
    };
    let access = match stores {
        true => format!("ld.{ty} {data}, [%d0+{}]; @%p0 st{modifier}.{ty} [{pointer}+-16], {data};", AREA + 16),
        false => format!(
            "ld.{ty} {data}, [%d0+{0}]; @%p0 ld{modifier}.{ty} {data}, [{pointer}+-16]; st.{ty} [%d0+{0}], {data};",
            AREA + 16
        ),
    };
    format!(
        ".shared .align 16 .b8 tile[{AREA}]; .local .align 16 .b8 own[{AREA}]; {area} {}
         mad.wide.u32 %d0, %t, {RECORD}, %buffer; ld.v2.u64 {{%d1, %d2}}, [%d0+{AREA}]; setp.ne.u64 %p0, %d2, 0;
         {point} {access} {}",
        copy("IN", "%buffer", "%d7"),
        copy("OUT", "%d7", "%buffer"),
    )
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn accesses_match_a_lane_by_lane_model(
        shape in 0..SHAPES.len(), space in 0..SPACES.len(), stores: bool, indices in indices(), mask in mask(), seed: u8,
    ) {
        let bytes = SHAPES[shape].2;
        let mut before: Vec<u8> = (0..AREA + RECORD * WARP_SIZE).map(|i| ((i * i + i / 7) as u8) ^ seed).collect();
        for lane in 0..WARP_SIZE {
            // An inactive lane's address may be anything.
            let active = mask >> lane & 1;
            let offset = if active == 1 || seed % 2 == 0 { (indices[lane] * bytes + 16) as u64 } else { u64::MAX / 3 };
            before[AREA + RECORD * lane..][..16].copy_from_slice(bytemuck::bytes_of(&[offset, active.into()]));
        }
        let mut want = before.clone();
        for lane in (0..WARP_SIZE).filter(|lane| mask >> lane & 1 == 1) {
            let (element, data) = (indices[lane] * bytes, AREA + RECORD * lane + 16);
            match stores {
                // Each lane has its own local memory, and the last one's copy is what reaches the buffer.
                true if SPACES[space].0 == ".local" && lane != WARP_SIZE - 1 => {}
                true => want[element..][..bytes].copy_from_slice(&before[data..][..bytes]),
                false => want[data..][..bytes].copy_from_slice(&before[element..][..bytes]),
            }
        }
        let (text, memory) = (Fixture::source("", &kernel(shape, space, stores)), AddressSpace::for_tests());
        for simd in Simd::available() {
            let got = Fixture::load(&text, memory.clone(), simd).unwrap().run(1, WARP_SIZE as u32, &before).unwrap();
            prop_assert!(got == want, "on {simd:?}");
        }
    }
}

#[test]
fn a_128_bit_register_is_loaded_swapped_and_taken_apart() {
    let body = ".reg .b128 %q<3>; ld.global.b128 %q0, [%buffer]; mov.b128 %q1, {7, 8};
                atom.global.cas.b128 %q2, [%buffer], %q0, %q1; mov.b128 {%d1, %d2}, %q2; st.v2.u64 [%buffer+16], {%d2, %d1};";
    assert_eq!(Fixture::new("", body).run(1, 1, &[1u64, 2, 0, 0]).unwrap(), [7, 8, 2, 1]);
}

#[test]
fn initialisers_hold_addresses_in_either_space() {
    let declarations = ".const .u32 c[2] = {5, 6}; .global .u64 pointers[2] = {c + 4, generic(c)};";
    let body = "ld.global.v2.u64 {%d1, %d2}, [pointers]; ld.const.u32 %r1, [%d1]; ld.u32 %r2, [%d2]; st.v2.u32 [%buffer], {%r1, %r2};";
    assert_eq!(Fixture::new(declarations, body).run(1, 1, &[0u32; 2]).unwrap(), [6, 5]);
}
