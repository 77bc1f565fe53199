//! Finds or fetches nvcc, and builds test programs into a cache that outlives the test run.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{Finish, programs, repository};

pub struct Toolkit {
    pub nvcc: PathBuf,
    /// The folder that holds `bin`, `include` and `lib`.
    pub root: PathBuf,
    /// What `nvcc --version` prints.
    pub version: String,
}

/// The compiler that `NVCC` names, or else the one on the path, or else one that `scripts/fetch-cuda` installs.
pub fn toolkit() -> &'static Toolkit {
    static TOOLKIT: OnceLock<Toolkit> = OnceLock::new();
    TOOLKIT.get_or_init(|| {
        let name = std::env::var_os("NVCC").filter(|name| !name.is_empty());
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let places = std::env::split_paths(&folders).map(|folder| folder.join(name.clone().unwrap_or("nvcc".into())));
        let mut places = places.chain(name.iter().map(PathBuf::from));
        let nvcc = places.find(|place| place.is_file()).unwrap_or_else(|| {
            assert!(name.is_none(), "NVCC names {name:?}, which does not exist");
            fetch()
        });
        let nvcc = std::path::absolute(nvcc).unwrap();
        let version = Command::new(&nvcc).arg("--version").finish().succeeds().stdout;
        Toolkit { root: nvcc.ancestors().nth(2).unwrap().into(), nvcc, version }
    })
}

/// A download has no time limit, and shows its progress.
fn fetch() -> PathBuf {
    let fetched = Command::new("python3").arg(repository("scripts/fetch-cuda")).stderr(std::io::stderr()).output();
    let fetched = fetched.expect("fetching nvcc needs python3; or set NVCC");
    assert!(fetched.status.success(), "nvcc could not be fetched; set NVCC to a compiler of CUDA 12 or 13");
    String::from_utf8(fetched.stdout).unwrap().trim_end().into()
}

/// The folder for what outlives a test run.
pub fn cache() -> PathBuf {
    let home = std::env::home_dir().map(|home| home.join(".cache"));
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or(home);
    cache.unwrap_or(env!("CARGO_TARGET_TMPDIR").into()).join("warpsim-tests")
}

/// Compiles a source under `tests/programs` with `-O2`, the given flags and those on a first line `// nvcc: ...`.
///
/// The result is reused until the compiler, the flags, the source or a header beside it changes.
pub fn build(source: &str, flags: &[&str]) -> PathBuf {
    let (source, toolkit) = (programs(source), toolkit());
    let (text, folder) = (fs::read_to_string(&source).unwrap(), source.parent().unwrap());
    let own = text.lines().next().and_then(|line| line.strip_prefix("// nvcc:")).unwrap_or_default();
    let flags: Vec<&str> = flags.iter().copied().chain(own.split_whitespace()).collect();
    let mut hasher = DefaultHasher::new();
    // Line information holds the source's path.
    let place = flags.iter().any(|flag| matches!(*flag, "-G" | "-g" | "-lineinfo")).then_some(folder);
    (&toolkit.version, &toolkit.nvcc, &flags, &text, place, included_files(folder)).hash(&mut hasher);

    let cache = cache().join(format!("programs/{:016x}", hasher.finish()));
    fs::create_dir_all(&cache).unwrap();
    // Tests in other threads and processes wait here for the one that builds.
    let lock = File::open(&cache).unwrap();
    lock.lock().unwrap();
    let program = cache.join(source.file_stem().unwrap());
    if !program.exists() {
        let draft = program.with_extension("part");
        let mut nvcc = Command::new(&toolkit.nvcc);
        nvcc.current_dir(folder)
            .arg(source.file_name().unwrap())
            .args(["-O2", "-w"])
            .args(&flags)
            .arg("-o")
            .arg(&draft);
        if flags.contains(&"-lcuda") {
            nvcc.args(["lib/stubs", "lib64/stubs"].map(|stubs| format!("-L{}", toolkit.root.join(stubs).display())));
        }
        nvcc.finish().succeeds();
        fs::rename(draft, &program).unwrap();
    }
    program
}

/// The contents of the headers in a folder, and of its `parts`.
fn included_files(folder: &Path) -> Vec<Vec<u8>> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let headers = list(folder).filter(|path| path.extension().is_some_and(|ending| ending == "h" || ending == "cuh"));
    let mut paths: Vec<_> = headers.chain(list(&folder.join("parts"))).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}
