//! Any text through the parser, the linker and the flow analyses.
#![no_main]

use ptx_frontend::flow::{Allocation, Flow};
use ptx_frontend::{Linked, Module};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::parse(String::from_utf8_lossy(bytes)) else { return };
    for body in module.functions.iter().filter_map(|function| module.body(function).ok()) {
        let allocation = Allocation::new(&body, &Flow::new(&body));
        assert_eq!(allocation.slots.len(), body.registers.len());
    }
    if let Ok(linked) = Linked::new(vec![module.clone(), module]) {
        assert!(linked.units()[0].functions.iter().all(|function| linked.find(&function.name).is_some()));
    }
});
