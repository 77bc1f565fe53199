//! `cudaDeviceProp`, whose fields have come and gone with the versions.

use std::ops::Range;

use Field::{Ints, Memory, Name, Size, Uuid};

use crate::api::prelude::*;
use crate::loader;
use crate::table::RUNTIMES;

enum Field {
    Name,
    /// The UUID, and the LUID that only Windows has.
    Uuid,
    Memory,
    /// `int` fields, by the numbers of their attributes.
    Ints(&'static [u32]),
    /// A `size_t` field.
    Size(u32),
}

const NOW: u32 = u32::MAX;

/// The fields in order, with the versions that have them. What follows the last known field of a version is left alone
/// up to 9.1, and cleared from then on.
const FIELDS: &[(Range<u32>, Field)] = &[
    (0..NOW, Name),
    (10000..NOW, Uuid),
    (0..NOW, Memory),
    (0..NOW, Size(8)),
    (0..NOW, Ints(&[12, 10])),
    (0..NOW, Size(11)),
    (0..NOW, Ints(&[1, 2, 3, 4, 5, 6, 7])),
    (0..13000, Ints(&[13])),
    (0..NOW, Size(9)),
    (0..NOW, Ints(&[75, 76])),
    (0..NOW, Size(14)),
    (5000..NOW, Size(51)),
    (0..13000, Ints(&[15])),
    (0..NOW, Ints(&[16])),
    (0..13000, Ints(&[17])),
    (0..NOW, Ints(&[18, 19])),
    (0..13000, Ints(&[20])),
    (0..NOW, Ints(&[21])),
    (5000..NOW, Ints(&[77])),
    (5000..13000, Ints(&[69])),
    (0..NOW, Ints(&[22, 23])),
    (5000..NOW, Ints(&[73, 74, 70, 71, 72, 45, 46])),
    (0..NOW, Ints(&[24, 25, 26])),
    (5050..NOW, Ints(&[47, 48, 49])),
    (5000..NOW, Ints(&[52, 42, 43, 27, 28, 29, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68])),
    (5000..NOW, Size(30)),
    (5000..NOW, Ints(&[31, 32, 33, 34, 50, 35, 40, 41])),
    (5000..13000, Ints(&[36])),
    (5000..NOW, Ints(&[37, 38])),
    (11000..NOW, Ints(&[108])),
    (5000..NOW, Ints(&[39])),
    (5050..NOW, Ints(&[78])),
    (6000..NOW, Ints(&[79, 80])),
    (6000..NOW, Size(81)),
    (6000..NOW, Ints(&[82, 83, 84, 85])),
    (8000..NOW, Ints(&[86])),
    (8000..13000, Ints(&[87])),
    (8000..NOW, Ints(&[88, 89])),
    (9000..NOW, Ints(&[90, 91, 95])),
    (9000..13000, Ints(&[96])),
    (9000..NOW, Size(97)),
    (9020..NOW, Ints(&[100, 101])),
    (11000..NOW, Ints(&[106, 109])),
    (11000..NOW, Size(111)),
    (12000..NOW, Ints(&[99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129])),
    (13000..NOW, Ints(&[130, 131, 133, 134])),
];

/// The version of the runtime that the caller was built for. The oldest runtimes had no symbol versions, so all their
/// programs arrive through the first library, and only the caller's list of needed libraries tells them apart.
pub fn linked_version() -> u32 {
    let export = Export::current();
    let needed = || {
        let soname = loader::needed_runtime(export.caller)?;
        RUNTIMES.iter().find(|(name, _)| *name == soname).map(|&(_, version)| version)
    };
    match export.runtime() {
        Some(version) if version == RUNTIMES[0].1 => needed().unwrap_or(version),
        version => version.unwrap_or(super::DRIVER_VERSION),
    }
}

fn describe(api: &mut Api, device: i32, version: u32) -> Result<Vec<u8>> {
    let device = api.device(device)?;
    let (identity, mut bytes) = (api.identity(device), Vec::new());
    let size = |bytes: &mut Vec<u8>, value: u64| {
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes.extend(value.to_le_bytes());
    };
    for (_, field) in FIELDS.iter().filter(|(versions, _)| versions.contains(&version)) {
        match *field {
            Name => bytes.extend(identity.name.bytes().take(255).chain([0; 256]).take(256)),
            Uuid => bytes.extend(identity.uuid.into_iter().chain([0; 12])),
            Memory => size(&mut bytes, identity.memory),
            Size(attribute) => size(&mut bytes, api.attribute(device, attribute)? as u64),
            Ints(attributes) => {
                for &attribute in attributes {
                    bytes.extend(api.attribute(device, attribute)?.to_le_bytes());
                }
            }
        }
    }
    match version {
        12000..13000 => bytes.resize(1032, 0),
        13000.. => bytes.resize(1008, 0),
        _ => {}
    }
    Ok(bytes)
}

pub extern "C" fn cudaGetDeviceProperties(properties: Ptr<u8>, device: i32) -> Status {
    // CUDA 12 keeps this name for the struct of 11.
    let version = Some(linked_version()).filter(|version| version / 1000 != 12).unwrap_or(11080);
    call(|api| properties.write(&describe(api, device, version)?))
}

pub extern "C" fn cudaGetDeviceProperties_v2(properties: Ptr<u8>, device: i32) -> Status {
    call(|api| properties.write(&describe(api, device, 12000)?))
}
