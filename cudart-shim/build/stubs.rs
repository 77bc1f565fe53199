//! Builds the small libraries that stand in for NVIDIA's: each has one soname, and exports that jump into a core.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

pub struct Stub {
    pub soname: String,
    /// Whether the exports have a version node named like the soname, as those of NVIDIA's toolkit libraries do.
    pub versioned: bool,
    /// The file name of the library that has the targets. It must lie in the same folder.
    pub core: &'static str,
    pub exports: Vec<Export>,
}

pub struct Export {
    pub name: String,
    /// The core's function to jump to.
    pub target: String,
    /// What the target finds in `eax`, which no C function takes an argument in.
    pub code: u32,
}

/// Links a shared library that needs no C library, with the system's C compiler.
pub fn link(folder: &Path, name: &str, arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let compiler = std::env::var("CC").unwrap_or_else(|_| "cc".into());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("cc"));
    command.args(words).current_dir(folder).args([
        "-shared",
        "-nostdlib",
        "-fPIC",
        "-s",
        "-Wl,-z,noexecstack",
        "-o",
        name,
    ]);
    let status =
        command.args(arguments).status().map_err(|why| format!("cannot run the C compiler `{compiler}`: {why}"))?;
    if status.success() { Ok(()) } else { Err(format!("`{compiler}` could not link {name}").into()) }
}

impl Stub {
    pub fn build(&self, folder: &Path) -> Result<(), Box<dyn Error>> {
        let mut assembly = String::from(".text\n");
        for Export { name, target, code } in &self.exports {
            writeln!(assembly, ".globl {name}\n.type {name}, @function\n{name}:")?;
            writeln!(assembly, "mov ${code}, %eax\njmp *{target}@GOTPCREL(%rip)\n.size {name}, . - {name}")?;
        }
        std::fs::write(folder.join("stub.s"), assembly)?;
        let node = if self.versioned { &self.soname } else { "" };
        std::fs::write(folder.join("stub.map"), format!("{node} {{ global: *; }};"))?;
        let soname = format!("-Wl,-soname,{}", self.soname);
        let arguments =
            ["stub.s", self.core, &soname, "-Wl,--version-script,stub.map", "-Wl,-rpath,$ORIGIN", "-Wl,-z,defs"];
        link(folder, &self.soname, &arguments)
    }
}
