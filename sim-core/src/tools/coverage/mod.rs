//! Coverage of device code.
//!
//! Processes leave each unit of PTX in the run's folder, with a mapped file of counters for each function that they
//! lower. Nothing needs to be flushed, so a process may end in any way. The report reads the PTX again, which is how
//! it knows of the kernels that never ran.

mod cobertura;
mod lcov;
mod lines;
mod model;
mod recorder;
mod table;

use std::fs;
use std::path::Path;

pub(crate) use recorder::{Counters, Counts, Recorder};

use super::{Options, write_output};
use model::Coverage;

pub(super) fn report(options: &Options, folder: &Path, say: &dyn Fn(&str)) -> Result<(), String> {
    if !options.wants_coverage() {
        return Ok(());
    }
    let mut coverage = Coverage::default();
    let mut bare = Vec::new();
    for unit in recorder::units(folder).map_err(|cause| format!("cannot read the coverage counters: {cause}"))? {
        let module =
            ptx_frontend::Module::parse(&*unit.text).map_err(|why| format!("cannot measure coverage: {why}"))?;
        let ptx_path = module.files.is_empty().then(|| {
            let beside = options.lcov.as_ref().or(options.cobertura.as_ref());
            beside.map_or_else(Default::default, |path| path.with_extension("ptx.d")).join(format!("{}.ptx", unit.name))
        });
        let before = coverage.files.len();
        lines::add(&mut coverage, &module, &unit, ptx_path.as_deref().and_then(Path::to_str), options.cover_toolkit)?;
        bare.extend(ptx_path.filter(|_| coverage.files.len() > before).map(|path| (path, unit.text)));
    }
    for (path, text) in bare.iter().filter(|(path, _)| path.is_absolute()) {
        path.parent()
            .map(fs::create_dir_all)
            .transpose()
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
        write_output(path, text)?;
    }
    if !bare.is_empty() {
        say(
            "warning: some device code has no line information, so its coverage is by line of PTX; build it with -lineinfo or -G",
        );
    }
    say(&table::render(&coverage));
    options.lcov.as_ref().map_or(Ok(()), |path| write_output(path, &lcov::render(&coverage)))?;
    options.cobertura.as_ref().map_or(Ok(()), |path| write_output(path, &cobertura::render(&coverage)))?;
    let lines = coverage.total(model::File::line_ratio);
    match options.fail_under {
        Some(least) if lines.all == 0 && least > 0.0 => {
            Err("the run has no device code, so it fails --fail-under".to_owned())
        }
        Some(least) if (lines.hit as f64) * 100.0 < least * lines.all as f64 => {
            Err(format!("line coverage is {lines}, and --fail-under asks for {least}%"))
        }
        _ => Ok(()),
    }
}
