//! The numbers, names and descriptions of errors in each interface.

use std::ffi::CStr;

use sim_core::runtime::cuda::{ERRORS, Error, ErrorEntry, Result};

use crate::dispatch::Export;
use crate::ffi::Status;

/// The runtime took the driver's numbers in this version.
const RENUMBERED: u32 = 10010;

pub fn number(outcome: Result, export: Export) -> Status {
    let Err(error) = outcome else { return 0 };
    let entry = |error: Error| ERRORS.iter().find(|entry| entry.number == Some(error as u32));
    match export.runtime() {
        None if entry(error).is_some_and(|entry| entry.driver_name.is_some()) => error as u32,
        None if error == Error::InvalidFunction => Error::InvalidHandle as u32,
        None => Error::InvalidValue as u32,
        Some(..RENUMBERED) => {
            let old = |error| entry(error)?.old_number;
            old(error).or_else(|| old(Error::Unknown)).unwrap_or(error as u32)
        }
        Some(13000..) if error == Error::InvalidConfiguration => Error::InvalidValue as u32,
        Some(_) => error as u32,
    }
}

/// The name and the description of a status, in the interface of the current call.
pub fn describe(status: Status) -> Option<(&'static CStr, &'static CStr)> {
    let export = Export::current();
    let number = |entry: &ErrorEntry| if export.before(RENUMBERED) { entry.old_number } else { entry.number };
    let entry = ERRORS.iter().find(|entry| number(entry) == Some(status))?;
    let name = if export.runtime().is_some() { &entry.runtime_name } else { &entry.driver_name }.as_deref()?;
    Some((name, entry.description.as_deref().unwrap_or(name)))
}
