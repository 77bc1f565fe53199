//! The files in which the processes of a run count.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapRaw;
use ptx_frontend::Module;

const FOLDER: &str = "coverage";

/// PTX that starts with this comment is warpsim's own, and is left out.
const OWN_CODE: &str = "// warpsim";

/// What threads did at one instruction.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counts {
    pub threads: u64,
    /// The threads that a branch sent to its label, and the times that it split a warp. After a function's last
    /// instruction come counts whose `taken` is the threads that entered it.
    pub taken: u64,
    pub splits: u64,
}

pub(crate) struct Recorder {
    folder: PathBuf,
}

/// The shared counts of one function.
pub(crate) struct Counters(MmapRaw);

impl Recorder {
    pub fn new(run: &Path) -> Recorder {
        Recorder { folder: run.join(FOLDER) }
    }

    /// Makes a unit part of the report, and gives the name that it is kept under.
    pub fn add(&self, unit: &Module) -> io::Result<String> {
        let mut hasher = DefaultHasher::new();
        unit.text().hash(&mut hasher);
        let name = format!("{:016x}", hasher.finish());
        let path = self.folder.join(&name).with_extension("ptx");
        fs::create_dir_all(&self.folder)?;
        if !path.exists() && !unit.text().starts_with(OWN_CODE) {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(unit.text().as_bytes())?;
            file.persist(path)?;
        }
        Ok(name)
    }

    pub fn counters(&self, unit: &str, function: usize, operations: usize) -> io::Result<Counters> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(counters_path(
            &self.folder,
            unit,
            function,
        ))?;
        // Writing to a hole of a mapped file on a full disk would kill the program, so the space is taken now.
        // SAFETY: the descriptor is open, and the call touches no memory.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, (operations * size_of::<Counts>()) as libc::off_t) } {
            0 => MmapRaw::map_raw(&file).map(Counters),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

impl Counters {
    pub fn add(&self, counts: &[Counts]) {
        // SAFETY: the mapping is aligned and lives as long as `self`, and every process uses it through atomics.
        let shared =
            unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast::<AtomicU64>(), self.0.len() / size_of::<u64>()) };
        for (sum, &more) in shared.iter().zip(bytemuck::cast_slice(counts)).filter(|(_, more)| **more != 0) {
            sum.fetch_add(more, Relaxed);
        }
    }
}

/// A unit of PTX as the report finds it.
pub(super) struct Unit {
    pub name: String,
    pub text: String,
    folder: PathBuf,
}

impl Unit {
    /// Empty for a function that no process lowered.
    pub fn counts(&self, function: usize) -> Vec<Counts> {
        let bytes = fs::read(counters_path(&self.folder, &self.name, function)).unwrap_or_default();
        bytes.chunks_exact(size_of::<Counts>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

pub(super) fn units(run: &Path) -> io::Result<Vec<Unit>> {
    let (folder, mut units) = (run.join(FOLDER), Vec::new());
    fs::create_dir_all(&folder)?;
    for entry in fs::read_dir(&folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".ptx") {
            units.push(Unit { name: name.to_owned(), text: fs::read_to_string(entry.path())?, folder: folder.clone() });
        }
    }
    units.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(units)
}

fn counters_path(folder: &Path, unit: &str, function: usize) -> PathBuf {
    folder.join(format!("{unit}.{function}"))
}
