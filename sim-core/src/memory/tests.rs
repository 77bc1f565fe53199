use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MIB: u64 = 1 << 20;

#[test]
fn a_freed_block_faults_and_is_named() {
    let space = AddressSpace::for_tests();
    let start = space.upload(&[1, 2, 3], Kind::Device);
    assert_eq!(space.download(start, 3), [1, 2, 3]);
    space.memory().device(0).free(start).unwrap();
    assert!(space.device_range(start, start + 1).is_none());
    assert!(space.explain(start + 1).ends_with("which has been freed"));
    assert_ne!(space.upload(&[4], Kind::Device), start);
}

#[test]
fn another_device_needs_peer_access() {
    let memory = Memory::new(2, 64 * MIB, 0).unwrap();
    let (space, there) = (AddressSpace::new(&memory, 0), memory.device(1).allocate(64, 1, Kind::Device).unwrap());
    assert!(space.region(there).is_none());
    assert!(space.explain(there).contains("device 0, which has no peer access to device 1"));
    space.set_peer(1, true);
    assert!(space.region(there).is_some());
}

#[test]
fn physical_addresses_do_not_depend_on_the_host() {
    let physical =
        |space: &AddressSpace| space.physical(space.memory().host.allocate(99, Kind::Pinned, 0).unwrap() + 7);
    let (one, other) = (AddressSpace::for_tests(), AddressSpace::for_tests());
    assert_eq!(physical(&one), physical(&other));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn live_blocks_are_disjoint_and_mapped(steps in prop::collection::vec((0..8usize, 0..23u32, 1..999u64), 1..400)) {
        let space = AddressSpace::for_tests();
        let device = space.memory().device(0);
        let mut slots: [Option<std::ops::Range<u64>>; 8] = Default::default();
        for (slot, log_size, extra) in steps {
            if let Some(old) = slots[slot].take() {
                prop_assert!(device.free(old.start).is_some());
            }
            let size = (1 << log_size) + extra;
            let start = device.allocate(size, 1, Kind::Device).unwrap();
            for other in slots.iter().flatten() {
                prop_assert!(other.end <= start || start + size <= other.start);
                prop_assert!(space.device_range(other.start, other.end).is_some());
            }
            slots[slot] = Some(start..start + size);
        }
        for block in slots.iter().flatten() {
            device.free(block.start);
        }
        prop_assert!(slots.iter().flatten().all(|block| space.region(block.start).is_none()));
    }
}
