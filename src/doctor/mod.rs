//! `warpsim doctor`: reads a program and its libraries, runs none of them, and says whether warpsim can.

mod code;
mod linking;
mod search;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use goblin::elf::{Elf, header};

use crate::{libraries, print};
use search::Search;

pub const HELP: &str = "\
The exit status is 1 if there is a problem. A library that a program opens by itself, such as a Python module, is not \
seen: name that library instead.

Example:
  warpsim doctor ./a.out";

/// What is known of one file.
#[derive(Default)]
struct Findings {
    lines: Vec<String>,
    problems: usize,
    warnings: usize,
}

impl Findings {
    fn fact(&mut self, topic: &str, text: impl AsRef<str>) {
        // Names come from the file, and must not steer the terminal.
        let text = text.as_ref().replace(|c: char| c.is_control() && c != '\n', " ").replace('\n', "\n           ");
        self.lines.push(format!("  {topic:<8} {text}\n"));
    }

    /// Something that stops the program.
    fn problem(&mut self, cause: impl AsRef<str>, fix: &str) {
        self.problems += 1;
        self.fact("problem", cause);
        self.fact("  fix", fix);
    }

    /// Something that stops the program only if it gets there.
    fn warning(&mut self, cause: impl AsRef<str>, fix: &str) {
        self.warnings += 1;
        self.fact("warning", cause);
        self.fact("  fix", fix);
    }
}

pub fn doctor(program: &Path) -> Result<ExitCode> {
    let program = search::program(program).with_context(|| format!("there is no file {}", program.display()))?;
    let mut search = Search::default();
    let (mut queue, mut seen) = (VecDeque::from([program.clone()]), HashSet::new());
    let (mut text, mut problems, mut warnings) = (String::new(), 0, 0);
    while let Some(path) = queue.pop_front() {
        let mut findings = Findings::default();
        let needed =
            examine(&path, &mut search, &mut findings).with_context(|| format!("cannot examine {}", path.display()))?;
        queue.extend(needed.into_iter().filter(|library| seen.insert(library.canonicalize().ok())));
        if !findings.lines.is_empty() {
            text += &format!("{}\n{}", path.display(), findings.lines.concat());
        }
        (problems, warnings) = (problems + findings.problems, warnings + findings.warnings);
    }
    let name = program.display();
    let verdict = match (problems, warnings) {
        _ if text.is_empty() => {
            format!("{name} and its libraries hold no CUDA. If it loads some later, name that library.")
        }
        (0, 0) => format!("Nothing here stops {name} from running under warpsim."),
        (0, _) => format!("{name} can run under warpsim, unless it uses what the warnings name."),
        _ => format!("{name} cannot run under warpsim as it is."),
    };
    print(format!("{text}{verdict}\n"))?;
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns the libraries that a file needs, apart from those that warpsim brings.
fn examine(path: &Path, search: &mut Search, findings: &mut Findings) -> Result<Vec<PathBuf>> {
    let bytes = std::fs::read(path)?;
    if bytes.starts_with(b"#!") {
        bail!("it is a script; name the program or the library that holds the kernels");
    }
    ensure!(bytes.starts_with(header::ELFMAG), "it is not a program or a library; build a source file with nvcc first");
    let elf = Elf::parse(&bytes)?;
    if elf.header.e_machine != header::EM_X86_64 || elf.header.e_type == header::ET_REL {
        findings.problem("it is not a program or a shared library for x86-64", "link it for x86-64 Linux");
        return Ok(Vec::new());
    }
    linking::examine(path, &elf, findings);
    code::examine(&elf, &bytes, findings);
    let mut found = Vec::new();
    for name in elf.libraries.iter().filter(|name| !libraries::supplies(name)) {
        match search.library(name, path, &elf) {
            Some(library) => found.push(library),
            None => findings.problem(
                format!("it needs {name}, which is not found"),
                "add that library's folder to LD_LIBRARY_PATH",
            ),
        }
    }
    Ok(found)
}

fn section<'a>(elf: &Elf, bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let found = elf.section_headers.iter().find(|section| elf.shdr_strtab.get_at(section.sh_name) == Some(name))?;
    bytes.get(found.file_range()?)
}

/// The first few of some names, and how many more there are.
fn some_of(names: &[impl AsRef<str>]) -> String {
    const NAMED: usize = 4;
    let listed = names.iter().take(NAMED).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > NAMED { format!("{listed} and {} more", names.len() - NAMED) } else { listed }
}
