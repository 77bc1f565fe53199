//! The statistics file.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::KernelStats;
use crate::config::Config;

/// The version of the statistics file's layout. Adding a field does not change it.
pub const FORMAT: u32 = 1;

/// Writes a file so that a reader sees either all of it or what was there before.
///
/// A symbolic link is followed. A pipe or a device, such as `/dev/stderr`, cannot be replaced and is written in place.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let write = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        writer.flush()
    };
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return write(&File::options().write(true).open(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let draft = tempfile::Builder::new()
        .prefix(".warpsim-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    write(draft.as_file())?;
    draft.persist(path)?;
    Ok(())
}

/// The statistics of a run.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "`write_json` streams this layout, so that launches need not fit in memory")]
struct Statistics<'a> {
    /// The version of this layout.
    #[schemars(range(min = FORMAT, max = FORMAT))]
    format: u32,
    /// Whether the run was cut short, so that launches may be missing.
    partial: bool,
    config: Config,
    /// The launches of all processes, in launch order.
    kernels: Vec<Entry<'a>>,
}

/// One launch of a run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Entry<'a> {
    /// The process's number in order of first CUDA call, from 0.
    pub process: u32,
    #[serde(flatten)]
    pub stats: &'a KernelStats,
}

/// The JSON Schema of the statistics file.
pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(Statistics).into()
}

/// Writes a statistics file, a launch to a line. Each of `entries` is an [`Entry`] as JSON.
pub(crate) fn write_json(
    out: &mut dyn Write,
    config: &Config,
    partial: bool,
    entries: impl Iterator<Item = io::Result<Vec<u8>>>,
) -> io::Result<()> {
    write!(out, "{{\n  \"format\": {FORMAT},\n  \"partial\": {partial},\n  \"config\": ")?;
    serde_json::to_writer(&mut *out, config)?;
    write!(out, ",\n  \"kernels\": [")?;
    for (index, entry) in entries.enumerate() {
        write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
        out.write_all(&entry?)?;
    }
    writeln!(out, "\n  ]\n}}")
}
