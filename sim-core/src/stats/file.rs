//! The statistics file.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;

use super::KernelStats;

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

/// Writes the statistics of a run as JSON, a launch to a line. `partial` marks a run that was cut short.
pub fn write_json(
    out: &mut dyn Write,
    config: &impl Serialize,
    partial: bool,
    kernels: impl IntoIterator<Item = io::Result<KernelStats>>,
) -> io::Result<()> {
    write!(out, "{{\n  \"format\": {FORMAT},\n  \"partial\": {partial},\n  \"config\": ")?;
    serde_json::to_writer(&mut *out, config)?;
    write!(out, ",\n  \"kernels\": [")?;
    for (index, kernel) in kernels.into_iter().enumerate() {
        write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
        serde_json::to_writer(&mut *out, &kernel?)?;
    }
    writeln!(out, "\n  ]\n}}")
}
