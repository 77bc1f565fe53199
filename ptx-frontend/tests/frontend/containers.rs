//! Fatbins made by hand. Those of real compilers are read in the end-to-end tests.

use ptx_frontend::container::{self, ContainerError};

/// An entry's kind, architecture and payload, and for an LZ4 payload its unpacked size.
fn fatbin(entries: &[(u64, u64, &[u8], Option<u64>)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(kind, target, payload, unpacked) in entries {
        let (size, flags) = (payload.len() as u64, unpacked.map_or(0, |_| 0x2000));
        let header = [kind | 64 << 32, size, size, target << 32, 0, flags, 0, unpacked.unwrap_or(0)];
        bytes.extend(header.into_iter().flat_map(u64::to_le_bytes).chain(payload.iter().copied()));
    }
    [&0x0010_0001_ba55_ed50_u64.to_le_bytes()[..], &bytes.len().to_le_bytes(), &bytes].concat()
}

#[test]
fn the_newest_covered_ptx_wins() {
    let bytes = fatbin(&[
        (1, 52, b"old", None),
        (1, 120, b"new", None),
        (2, 90, b"junk", None),
        (1, 80, b"\x40fit\0", Some(4)),
    ]);
    assert_eq!(container::extract(&bytes).unwrap().units, ["fit"]);
    assert_eq!((container::target(&bytes), container::length(|at| bytes[at])), (Some(80), bytes.len()));
    assert_eq!(container::split_fatbins(&[&bytes[..], &[0; 8], &bytes].concat()).collect::<Vec<_>>(), [&bytes; 2]);
}

#[test]
fn damage_and_false_sizes_are_errors() {
    let bytes = fatbin(&[(1, 80, b"\x40fit\0", Some(4))]);
    assert!(
        (4..bytes.len()).all(|length| matches!(container::extract(&bytes[..length]), Err(ContainerError::Damaged(_))))
    );
    assert_eq!(container::extract(&fatbin(&[(1, 80, b"\0", Some(1 << 40))])), Err(ContainerError::TooLarge));
    assert_eq!(container::extract(&fatbin(&[(8, 80, b"link-time code", None)])), Err(ContainerError::NoPtx));
}
