//! Any bytes as a cubin.
#![no_main]

use ptx_frontend::container;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"\x7fELF") {
        container::length(|at| bytes.get(at).copied().unwrap_or(0));
        let _ = container::extract(bytes);
    }
});
