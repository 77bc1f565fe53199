//! The functions behind the exports, named as CUDA names them. Where the driver's function takes the same arguments
//! as the runtime's, `exports/driver.txt` points at the runtime's.

#![expect(non_snake_case, reason = "CUDA's names")]
#![allow(clippy::too_many_arguments, reason = "CUDA's signatures")]

mod driver;
mod runtime;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use driver::*;
pub use runtime::*;
use sim_core::runtime::cuda::Error;

use crate::dispatch::{Export, ROWS};
use crate::ffi::Status;
use crate::process::{plain, say};

/// What the functions here use.
mod prelude {
    pub use sim_core::runtime::cuda::{Api, Error, Handle, Result};

    pub use crate::dispatch::Export;
    pub use crate::ffi::{Dim3, Ptr, Status, Triple};
    pub use crate::process::{call, plain, programs};
}

/// Stands for every function that is refused.
pub extern "C" fn refuse() -> Status {
    static TOLD: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];
    plain(|| {
        let index = Export::current().row();
        let (row, bit) = (&ROWS[index], 1 << (index % 64));
        if TOLD[index / 64].fetch_or(bit, Relaxed) & bit == 0 {
            say(&format!("error: {} is not supported: {}", row.name, row.support.trim_start_matches("refused: ")));
        }
        Err(Error::NotSupported)
    })
}

/// Stands for hints and markers that change nothing that is simulated.
pub extern "C" fn accept() -> Status {
    crate::process::call(|_| Ok(()))
}
