//! Any bytes as a program's section of fatbins.
#![no_main]

use ptx_frontend::container;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = container::target(bytes);
    for fatbin in container::split_fatbins(bytes) {
        assert_eq!(container::length(|at| fatbin[at]), fatbin.len());
        let _ = container::extract(fatbin);
    }
});
