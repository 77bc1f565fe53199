//! Finds files as the shell and the dynamic loader would, without asking the loader to open any.

use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use goblin::elf::{Elf, header};

const DEFAULT_FOLDERS: [&str; 4] = ["/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// A file by its path, or a program by its name.
pub fn program(name: &Path) -> Option<PathBuf> {
    let on_path = folders_in("PATH").into_iter().map(|folder| folder.join(name));
    [name.to_owned()].into_iter().chain(on_path).find(|path| path.is_file())
}

fn folders_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

#[derive(Default)]
pub struct Search {
    /// The old `DT_RPATH` also serves the libraries that a file brings in.
    inherited: Vec<PathBuf>,
    /// What `ldconfig -p` prints.
    cache: Option<String>,
    /// A name is looked up once, whoever needs it.
    found: std::collections::HashMap<String, PathBuf>,
}

impl Search {
    /// A library that the file at `user` needs.
    pub fn library(&mut self, name: &str, user: &Path, elf: &Elf) -> Option<PathBuf> {
        if let Some(known) = self.found.get(name) {
            return Some(known.clone());
        }
        let origin = user.canonicalize().ok()?.with_file_name("").to_string_lossy().into_owned();
        let expand = |lists: &[&str]| -> Vec<PathBuf> {
            let folders = lists.iter().flat_map(|list| list.split(':'));
            folders.map(|folder| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()).collect()
        };
        let mut folders = if name.contains('/') { vec![PathBuf::new()] } else { Vec::new() };
        if elf.runpaths.is_empty() {
            let own: Vec<_> =
                expand(&elf.rpaths).into_iter().filter(|folder| !self.inherited.contains(folder)).collect();
            self.inherited.splice(..0, own);
            folders.extend(self.inherited.iter().cloned());
        }
        folders.extend(folders_in("LD_LIBRARY_PATH").into_iter().chain(expand(&elf.runpaths)));
        let cache = self.cache.get_or_insert_with(|| {
            let listing = Command::new("/sbin/ldconfig").arg("-p").output();
            listing.map(|listing| String::from_utf8_lossy(&listing.stdout).into_owned()).unwrap_or_default()
        });
        let cached = cache.lines().filter(|line| line.split_whitespace().next() == Some(name));
        let cached = cached.filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
        let defaults = DEFAULT_FOLDERS.iter().map(|folder| Path::new(folder).join(name));
        let path = folders
            .iter()
            .map(|folder| folder.join(name))
            .chain(cached)
            .chain(defaults)
            .find(|path| is_native(path))?;
        self.found.insert(name.into(), path.clone());
        Some(path)
    }
}

/// The loader passes over libraries for other machines.
fn is_native(path: &Path) -> bool {
    let mut start = [0; 64];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && Elf::parse_header(&start).is_ok_and(|found| found.e_machine == header::EM_X86_64)
}
