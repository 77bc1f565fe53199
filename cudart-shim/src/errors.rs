//! The numbers, names and descriptions of errors in each interface, from `exports/errors.txt`.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use sim_core::runtime::cuda::{Error, Result};

use crate::dispatch::Export;
use crate::ffi::Status;

/// The runtime took the driver's numbers in this version.
const RENUMBERED: u32 = 10010;

pub struct Entry {
    number: Option<u32>,
    old_number: Option<u32>,
    runtime_name: Option<CString>,
    driver_name: Option<CString>,
    description: Option<CString>,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let lines = include_str!("../exports/errors.txt").lines().filter(|line| !line.starts_with('#'));
    let entry = |line: &str| {
        let mut fields = line.splitn(5, ' ').map(|field| Some(field).filter(|&field| field != "-"));
        let mut number = || fields.next().flatten().and_then(|field| field.parse().ok());
        let (number, old_number) = (number(), number());
        let mut text = || fields.next().flatten().and_then(|field| CString::new(field).ok());
        Entry { number, old_number, runtime_name: text(), driver_name: text(), description: text() }
    };
    lines.map(entry).collect()
});

pub fn number(outcome: Result, export: Export) -> Status {
    let Err(error) = outcome else { return 0 };
    let entry = |error: Error| ENTRIES.iter().find(|entry| entry.number == Some(error as u32));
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
    let number = |entry: &Entry| if export.before(RENUMBERED) { entry.old_number } else { entry.number };
    let entry = ENTRIES.iter().find(|entry| number(entry) == Some(status))?;
    let name = if export.runtime().is_some() { &entry.runtime_name } else { &entry.driver_name }.as_deref()?;
    Some((name, entry.description.as_deref().unwrap_or(name)))
}
