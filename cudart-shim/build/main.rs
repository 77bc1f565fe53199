//! Turns the tables of exports into the array through which calls are dispatched.

use std::fmt::Write;

#[expect(dead_code, reason = "the crate and the command's build script use the rest")]
mod table;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=exports");
    // The stubs name the core as a dependency, and it has threads and exit handlers that must never be unmapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwarpsim.so,-z,nodelete");
    let mut functions = String::from("&[\n");
    for row in table::rows() {
        writeln!(functions, "Function({} as *const ()),", row.function.unwrap_or("refuse"))?;
    }
    let file = std::path::Path::new(&std::env::var("OUT_DIR")?).join("functions.rs");
    Ok(std::fs::write(file, functions + "]")?)
}
