//! The settings of a run. One table gives both the flags of `warpsim run` and the `WARPSIM_*` variables.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SessionError;
use crate::config::Config;
use crate::selective::Selection;
use crate::tools::Options;

/// The most simulated GPUs in a run.
pub const MAX_DEVICES: u32 = 16;

const MAX_THREADS: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    pub config: Config,
    /// Whether kernels run without the timing model.
    pub functional: bool,
    pub devices: u32,
    /// Host threads that simulate one device.
    pub threads: usize,
    /// An absolute path, since a program may change its directory.
    pub stats: Option<PathBuf>,
    /// Where to write the statistics in the words of GPGPU-Sim's log.
    pub gpgpusim_log: Option<PathBuf>,
    /// Where the timeline goes.
    pub trace: Option<PathBuf>,
    /// The launches to time, if not all.
    pub time_only: Option<Selection>,
    /// Coverage and checks.
    pub(crate) tools: Options,
    /// Which allocation of each process fails, from 1.
    pub fail_alloc: Option<u64>,
    /// The most warp instructions of one launch.
    pub max_instructions: Option<u64>,
    /// The most cycles of one launch.
    pub max_cycles: Option<u64>,
    /// The interpreter's vector instructions, if not the best that the host has.
    pub simd: Option<String>,
    /// Whether warpsim's cuBLAS and cuRAND replace the program's.
    pub own_libs: bool,
    pub quiet: bool,
}

/// A setting as the user spells it.
pub struct Flag {
    /// The flag without its dashes.
    pub name: &'static str,
    /// What the help calls its value. A switch has none.
    pub value: Option<&'static str>,
    pub help: &'static str,
    apply: Apply,
}

type Apply = fn(&mut Settings, &str) -> Result<(), String>;

const fn flag(name: &'static str, value: &'static str, help: &'static str, apply: Apply) -> Flag {
    Flag { name, value: if value.is_empty() { None } else { Some(value) }, help, apply }
}

/// These two make the model, which exists before any other setting is applied.
const GPU: Flag = flag("gpu", "NAME|FILE", "The GPU model: see `warpsim config list` [default: gtx480]", |_, _| Ok(()));
const SET: Flag =
    flag("set", "KEY=VALUE", "Change one key of the model, as in sm.count=8; may be repeated", |_, _| Ok(()));

/// Every setting, in the order of the help and in which they are applied.
pub const FLAGS: &[Flag] = &[
    GPU,
    SET,
    flag("functional", "", "Run kernels without the timing model, which is much faster", |settings, text| {
        switch(text).map(|on| settings.functional = on)
    }),
    flag("devices", "N", "Simulated GPUs [default: 1]", |settings, text| {
        number(text, MAX_DEVICES.into()).map(|count| settings.devices = count as u32)
    }),
    flag("threads", "N", "Host threads that simulate a GPU [default: one for each core]", |settings, text| {
        number(text, MAX_THREADS).map(|count| settings.threads = count as usize)
    }),
    flag(
        "stats",
        "FILE",
        "Write each launch's statistics as JSON, or as CSV if FILE ends in .csv",
        |settings, text| output(text).map(|path| settings.stats = Some(path)),
    ),
    flag("trace", "FILE", "Write a timeline of kernels, copies and blocks, for ui.perfetto.dev", |settings, text| {
        needs_timing(settings).and_then(|()| output(text)).map(|path| settings.trace = Some(path))
    }),
    flag("time-only", "LIST", "Time only these launches, by name or number, as in gemm,10-19", |settings, text| {
        needs_timing(settings).and_then(|()| text.parse()).map(|chosen| settings.time_only = Some(chosen))
    }),
    flag("check", "", "Check kernels for bugs: of every kind, or as in --check=race,leak", |settings, text| {
        settings.tools.choose_checks(text)
    }),
    flag("suppress", "FILE", "Hide the findings that match the file's `KIND PATTERN` lines", |settings, text| {
        needs_check(settings).and_then(|()| settings.tools.read_suppressions(text))
    }),
    flag("sarif", "FILE", "Write the findings as SARIF, for code-review pages", |settings, text| {
        needs_check(settings).and_then(|()| output(text)).map(|path| settings.tools.sarif = Some(path))
    }),
    flag("shuffle", "SEED", "Vary the order of warps and blocks, the same way for the same seed", |settings, text| {
        if !settings.functional {
            return Err("the timing model decides the order itself; add --functional".into());
        }
        let seed = if text.trim() == "0" { Ok(0) } else { number(text, u64::MAX) };
        seed.map(|seed| settings.tools.shuffle = Some(seed))
    }),
    flag("coverage", "FILE", "Write the coverage of device code as an lcov tracefile", |settings, text| {
        output(text).map(|path| settings.tools.lcov = Some(path))
    }),
    flag("cobertura", "FILE", "Write the coverage as Cobertura XML", |settings, text| {
        output(text).map(|path| settings.tools.cobertura = Some(path))
    }),
    flag("fail-under", "PERCENT", "Fail if fewer of the lines of device code have run", |settings, text| {
        let percent =
            text.trim().trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
        settings.tools.fail_under = Some(percent.ok_or("expected a number from 0 to 100")?);
        Ok(())
    }),
    flag("cover-toolkit", "", "Include the CUDA toolkit's headers in the coverage", |settings, text| {
        switch(text).map(|on| settings.tools.cover_toolkit = on)
    }),
    flag("gpgpusim-log", "FILE", "Write each launch's statistics as the lines of a GPGPU-Sim log", |settings, text| {
        if settings.functional {
            return Err("a functional run has no cycles; use --stats".into());
        }
        output(text).map(|path| settings.gpgpusim_log = Some(path))
    }),
    flag("max-instructions", "N", "End a launch that runs more than N warp instructions", |settings, text| {
        number(text, u64::MAX).map(|limit| settings.max_instructions = Some(limit))
    }),
    flag("max-cycles", "N", "End a launch that takes more than N cycles", |settings, text| {
        if settings.functional {
            return Err("a functional run has no cycles; use --max-instructions".into());
        }
        number(text, u64::MAX).map(|limit| settings.max_cycles = Some(limit))
    }),
    flag("fail-alloc", "N", "Make the Nth device allocation of each process fail", |settings, text| {
        number(text, u64::MAX).map(|position| settings.fail_alloc = Some(position))
    }),
    flag(
        "simd",
        "KIND",
        "The host's vector instructions: portable, avx2 or avx512 [default: the best]",
        |settings, text| {
            settings.simd = Some(text.trim().to_lowercase());
            Ok(())
        },
    ),
    flag(
        "own-libs",
        "on|off",
        "Whether warpsim's cuBLAS and cuRAND replace the program's [default: on]",
        |settings, text| switch(text).map(|on| settings.own_libs = on),
    ),
    flag("quiet", "", "Print no summary, progress or notes; errors are still printed", |settings, text| {
        switch(text).map(|on| settings.quiet = on)
    }),
];

impl Flag {
    /// The environment variable that stands for the flag.
    pub fn variable(&self) -> String {
        format!("WARPSIM_{}", self.name.to_uppercase().replace('-', "_"))
    }

    fn read_variable(&self) -> Result<Option<String>, SessionError> {
        let text = std::env::var_os(self.variable()).filter(|text| !text.is_empty()).map(|text| text.into_string());
        text.transpose().map_err(|_| SessionError::Setting { place: self.variable(), message: "is not UTF-8".into() })
    }
}

impl Settings {
    /// The defaults: one timed device, and a thread for each core.
    pub fn new(config: Config) -> Settings {
        Settings {
            config,
            functional: false,
            devices: 1,
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            stats: None,
            gpgpusim_log: None,
            trace: None,
            time_only: None,
            tools: Options::default(),
            fail_alloc: None,
            max_instructions: None,
            max_cycles: None,
            simd: None,
            own_libs: true,
            quiet: false,
        }
    }

    /// Applies the variables, then the values that `given` has for each flag. A switch's value is `on` or `off`.
    pub fn from_flags(given: impl Fn(&Flag) -> Vec<String>) -> Result<Settings, SessionError> {
        let gpu = given(&GPU).pop().or(GPU.read_variable()?);
        let inherited = SET.read_variable()?.unwrap_or_default();
        let inherited = inherited.split(';').filter(|set| !set.trim().is_empty()).map(str::to_owned);
        let sets: Vec<String> = inherited.chain(given(&SET)).collect();
        let mut settings = Settings::new(Config::load(gpu.as_deref().unwrap_or("gtx480"), &sets)?);
        for flag in FLAGS {
            let (place, text) = match (given(flag).pop(), flag.read_variable()?) {
                (Some(text), _) => (format!("--{} {text}", flag.name), text),
                (None, Some(text)) => (format!("{}={text}", flag.variable()), text),
                (None, None) => continue,
            };
            (flag.apply)(&mut settings, &text).map_err(|message| SessionError::Setting { place, message })?;
        }
        if settings.tools.checks.any() || settings.tools.shuffle.is_some() {
            settings.threads = 1;
        }
        for note in settings.config.notes.iter().filter(|_| !settings.quiet) {
            super::terminal::say(&format!("note: {note}"));
        }
        Ok(settings)
    }

    /// Whether any file needs each launch's statistics.
    pub(super) fn needs_journal(&self) -> bool {
        self.stats.is_some() || self.gpgpusim_log.is_some()
    }
}

fn needs_check(settings: &Settings) -> Result<(), String> {
    settings.tools.checks.any().then_some(()).ok_or_else(|| "there are no findings without --check".into())
}

fn needs_timing(settings: &Settings) -> Result<(), String> {
    if settings.functional {
        Err("it needs the timing model, which a functional run leaves out".into())
    } else {
        Ok(())
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match &*text.trim().to_lowercase() {
        "1" | "on" | "true" | "yes" => Ok(true),
        "0" | "off" | "false" | "no" => Ok(false),
        _ => Err("expected on or off".into()),
    }
}

/// A whole number from 1, which may be written as `1_000_000` or `1e6`.
fn number(text: &str, most: u64) -> Result<u64, String> {
    let text = text.trim().replace('_', "");
    let scientific =
        || text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && *value < 1e19).map(|value| value as u64);
    let range = if most == u64::MAX { "from 1".into() } else { format!("from 1 to {most}") };
    (text.parse().ok().or_else(scientific))
        .filter(|value| (1..=most).contains(value))
        .ok_or_else(|| format!("expected a whole number {range}"))
}

/// A file to write at the end. What can be known to go wrong is refused now, and not after a long run.
fn output(text: &str) -> Result<PathBuf, String> {
    let path = std::path::absolute(text).map_err(|cause| cause.to_string())?;
    match (path.metadata(), path.parent()) {
        (Ok(found), _) if !found.is_dir() && !found.is_file() => Ok(path),
        (_, Some(folder)) if !path.is_dir() && !text.ends_with('/') => match tempfile::tempfile_in(folder) {
            Ok(_) => Ok(path),
            Err(cause) => Err(format!("cannot write in {}: {}", folder.display(), cause.kind())),
        },
        _ => Err("is a folder; name a file".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(flags: &[(&str, &str)]) -> Result<Settings, String> {
        let given =
            |flag: &Flag| flags.iter().filter(|(name, _)| *name == flag.name).map(|(_, text)| (*text).into()).collect();
        Settings::from_flags(given).map_err(|error| error.to_string())
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        let flags =
            [("set", "sm.count=3"), ("functional", " Yes"), ("max-instructions", "1e6"), ("fail-alloc", "1_000")];
        let settings = parse(&flags).unwrap();
        assert_eq!((settings.config.sm.count, settings.functional), (3, true));
        assert_eq!((settings.max_instructions, settings.fail_alloc), (Some(1_000_000), Some(1000)));
    }

    #[test]
    fn a_refusal_names_the_flag_and_the_rule() {
        assert_eq!(parse(&[("devices", "17")]).unwrap_err(), "--devices 17: expected a whole number from 1 to 16");
        assert!(parse(&[("threads", "-1")]).is_err() && parse(&[("threads", "1.5")]).is_err());
        assert!(
            parse(&[("stats", "/no/such/folder/out.json")]).unwrap_err().contains("cannot write in /no/such/folder")
        );
        assert!(parse(&[("functional", "on"), ("max-cycles", "5")]).unwrap_err().contains("--max-instructions"));
    }
}
