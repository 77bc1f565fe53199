//! Errors and versions, which can be asked for without a device.

use std::ffi::{CStr, c_char};
use std::sync::Once;

use crate::api::prelude::*;
use crate::dispatch::ROWS;
use crate::process::{self, LAST_ERROR, say};
use crate::{errors, loader};

/// The driver whose interface is offered.
pub const DRIVER_VERSION: u32 = 13000;
const UNRECOGNIZED: &CStr = c"unrecognized error code";

pub extern "C" fn cudaGetLastError() -> Status {
    errors::number(LAST_ERROR.replace(Ok(())), Export::current())
}

pub extern "C" fn cudaPeekAtLastError() -> Status {
    errors::number(LAST_ERROR.get(), Export::current())
}

pub extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    errors::describe(status).map_or(UNRECOGNIZED, |(name, _)| name).as_ptr()
}

pub extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    errors::describe(status).map_or(UNRECOGNIZED, |(_, description)| description).as_ptr()
}

pub extern "C" fn cudaDriverGetVersion(version: Ptr<u32>) -> Status {
    plain(|| version.set(DRIVER_VERSION))
}

pub extern "C" fn cudaRuntimeGetVersion(version: Ptr<u32>) -> Status {
    plain(|| version.set(super::linked_version()))
}

/// Only NVIDIA's own code asks for these. Its compilers carry on without them, but a runtime inside a file cannot.
pub extern "C" fn cudaGetExportTable(table: Ptr<u64>, _id: Ptr<u8>) -> Status {
    static TOLD: [Once; 2] = [const { Once::new() }; 2];
    let export = Export::current();
    plain(|| {
        table.offer(0);
        programs()?;
        let (name, file) = (ROWS[export.row()].name, loader::name_at(export.caller));
        let refusal = format!("{name} is not supported: {file} asks for a private interface of NVIDIA's");
        if export.runtime().is_some() || !loader::may_hold_runtime(export.caller) {
            TOLD[0].call_once(|| say(&format!("note: {refusal}")));
        } else {
            let advice = "It holds a static CUDA runtime without symbols, which warpsim cannot take over. If it is \
                yours, link it with -cudart shared, or do not strip it. NVIDIA's own GPU libraries cannot run here";
            TOLD[1].call_once(|| say(&format!("error: {refusal}. {advice}")));
            process::fail();
        }
        Err(Error::NotSupported)
    })
}

pub extern "C" fn cudaGetDriverEntryPoint(name: Ptr<u8>, function: Ptr<u64>, flags: u64, found: Ptr<u32>) -> Status {
    // The last argument came with CUDA 12.
    let found = if Export::current().before(12000) { Ptr::NULL } else { found };
    cudaGetDriverEntryPointByVersion(name, function, super::linked_version(), flags, found)
}

pub extern "C" fn cudaGetDriverEntryPointByVersion(
    name: Ptr<u8>,
    function: Ptr<u64>,
    version: u32,
    flags: u64,
    found: Ptr<u32>,
) -> Status {
    // Unlike the driver, the runtime has started by the time that it hands out a function.
    call(|_| entry_point(name, function, version, flags, found))
}

/// Looks a function of the driver up by its name without suffixes. One that is missing is no error, but null.
pub fn entry_point(name: Ptr<u8>, function: Ptr<u64>, version: u32, flags: u64, found: Ptr<u32>) -> Result {
    Error::InvalidValue.unless(flags <= 2 && version <= DRIVER_VERSION + 990)?;
    let (name, per_thread) = (name.name()?, flags == 2 || (flags == 0 && Export::current().dialect().per_thread));
    let is_variant = |full: &str| {
        full.strip_prefix(name).is_some_and(|rest| rest.is_empty() || (rest.starts_with("_v") && rest.len() == 3))
    };
    let mut variants = ROWS.iter().filter(|row| row.driver && is_variant(row.name)).peekable();
    let known = variants.peek().is_some();
    let row =
        variants.filter(|row| *row.versions.start() <= version).max_by_key(|row| (*row.versions.start(), row.name));
    let address = row.and_then(|row| match row.twin.filter(|_| per_thread) {
        Some(suffix) => loader::driver_export(&format!("{}_{suffix}", row.name)),
        None => loader::driver_export(row.name),
    });
    found.offer(if address.is_some() { 0 } else { 1 + u32::from(known) });
    function.set(address.unwrap_or(0))
}
