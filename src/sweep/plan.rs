//! Turns a study into its runs, and checks all of them before any starts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::BufRead;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sim_core::config::Config;
use toml::Value;

use super::job::Job;
use super::study::{self, Configuration, Study};

const MAX_RUNS: usize = 100_000;

pub struct Plan {
    /// The study file's folder.
    home: PathBuf,
    time_limit: Option<f64>,
    pub programs: Vec<Program>,
    pub variants: Vec<Variant>,
    /// An index into `variants`.
    pub baseline: usize,
}

pub struct Program {
    pub name: String,
    command: Vec<String>,
    /// Covers the command, the bytes of the program and its inputs, and this build of warpsim.
    digest: u64,
}

/// A configuration with one value from each list.
pub struct Variant {
    pub label: String,
    pub configuration: String,
    pub choices: Vec<(String, Value)>,
    pub config: Config,
    digest: u64,
}

impl Plan {
    pub fn new(path: &Path) -> Result<Plan> {
        let study = Study::read(path)?;
        let home = std::path::absolute(path)?.with_file_name("");
        let variants = variants(&study, &home)?;
        let program = |(name, program): (&String, _)| {
            Program::new(name, program, &home).with_context(|| format!("program `{name}`"))
        };
        let programs = study.programs.iter().map(program).collect::<Result<_>>()?;
        let baseline = study.baseline.as_deref().map_or(Ok(0), |wanted| find(&variants, wanted))?;
        Ok(Plan { home, time_limit: study.time_limit, programs, variants, baseline })
    }

    pub fn job(&self, program: &Program, variant: &Variant) -> Job {
        Job {
            name: format!("{}-{:016x}", file_name(&program.name), digest((program.digest, variant.digest))),
            config: variant.file(),
            command: program.command.clone(),
            directory: self.home.clone(),
            time_limit: self.time_limit,
        }
    }

    /// Every run, a program at a time.
    pub fn runs(&self) -> impl Iterator<Item = (&Program, &Variant)> {
        self.programs.iter().flat_map(|program| self.variants.iter().map(move |variant| (program, variant)))
    }
}

/// Resolves every variant, on all cores, since there may be thousands.
fn variants(study: &Study, home: &Path) -> Result<Vec<Variant>> {
    let combinations = combinations(study)?;
    let all: Vec<_> = study
        .configurations
        .iter()
        .flat_map(|named| combinations.iter().map(move |choices| (named, choices)))
        .collect();
    let resolve =
        |&((name, configuration), choices): &((&String, _), &Vec<_>)| Variant::new(name, configuration, choices, home);
    std::thread::scope(|scope| {
        let parts = all.chunks(all.len().div_ceil(super::cores()));
        let workers: Vec<_> =
            parts.map(|part| scope.spawn(move || part.iter().map(resolve).collect::<Result<Vec<_>>>())).collect();
        let mut variants = Vec::with_capacity(all.len());
        for worker in workers {
            variants.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(variants)
    })
}

/// Every way to take one value from each list. The last list varies fastest.
fn combinations(study: &Study) -> Result<Vec<Vec<(String, Value)>>> {
    let mut combinations = vec![Vec::new()];
    let mut runs = study.programs.len() * study.configurations.len();
    let within_limit = |runs| {
        Some(runs)
            .filter(|&runs| runs <= MAX_RUNS)
            .with_context(|| format!("it has more runs than the limit of {MAX_RUNS}"))
    };
    for (key, values) in study::dotted(&study.vary) {
        let values = values.as_array().filter(|values| !values.is_empty());
        let values = values.with_context(|| format!("`{key}` in [vary] must be a list of values, as in [8, 16]"))?;
        runs = within_limit(runs * values.len())?;
        let extend = |chosen: &Vec<_>| {
            values.iter().map(|value| [&chosen[..], &[(key.clone(), value.clone())]].concat()).collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extend).collect();
    }
    within_limit(runs).map(|_| combinations)
}

fn find(variants: &[Variant], wanted: &str) -> Result<usize> {
    let named = |variant: &Variant| {
        variant.configuration == wanted || variant.label.split_whitespace().eq(wanted.split_whitespace())
    };
    variants.iter().position(named).with_context(|| {
        let labels: Vec<_> = variants.iter().take(8).map(|variant| format!("`{}`", variant.label)).collect();
        format!("the baseline `{wanted}` is no variant; the first are {}", labels.join(", "))
    })
}

impl Variant {
    fn new(name: &str, configuration: &Configuration, choices: &[(String, Value)], home: &Path) -> Result<Variant> {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let label =
            choices.iter().fold(name.to_owned(), |label, (key, value)| format!("{label} {key}={}", plain(value)));
        let chosen = choices.iter().map(|(key, value)| (key.clone(), value));
        let sets: Vec<_> = study::dotted(&configuration.set)
            .into_iter()
            .chain(chosen)
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let gpu = configuration.gpu.as_deref().unwrap_or("gtx480");
        let file = Some(home.join(gpu)).filter(|file| file.is_file());
        let config = Config::load(file.as_ref().and_then(|file| file.to_str()).unwrap_or(gpu), &sets);
        let config = config.with_context(|| format!("variant `{label}`"))?;
        let digest = digest(serde_json::to_vec(&config)?);
        Ok(Variant { label, configuration: name.into(), choices: choices.into(), config, digest })
    }

    /// Where the resolved configuration stands in the results folder.
    pub fn file(&self) -> String {
        format!("configs/{}-{:016x}.toml", file_name(&self.label), self.digest)
    }
}

impl Program {
    fn new(name: &str, program: &study::Program, home: &Path) -> Result<Program> {
        let (command, inputs) = program.parts();
        let word = command.first().context("its command is empty")?;
        // A bare name means the file beside the study if there is one, and else a program on the path.
        let path = std::env::var_os("PATH").filter(|_| !word.contains('/')).unwrap_or_default();
        let folders = [PathBuf::new()].into_iter().chain(std::env::split_paths(&path));
        let is_program = |file: &PathBuf| {
            file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        let Some(executable) = folders.map(|folder| home.join(folder).join(word)).find(is_program) else {
            bail!("{} is not an executable file", home.join(word).display());
        };
        let mut hasher = DefaultHasher::new();
        // A rebuilt simulator may have a new policy, so its results are new too.
        let simulator = std::env::current_exe()?.metadata()?;
        (simulator.len(), simulator.modified()?, command).hash(&mut hasher);
        for file in inputs.iter().map(|input| home.join(input)).chain([executable.clone()]) {
            hash_file(&file, &mut hasher).with_context(|| format!("cannot read {}", file.display()))?;
        }
        let command = [&[executable.to_string_lossy().into_owned()], &command[1..]].concat();
        Ok(Program { name: name.into(), command, digest: hasher.finish() })
    }
}

fn hash_file(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    ensure!(path.metadata()?.is_file(), "it is not a plain file");
    let mut reader = std::io::BufReader::with_capacity(1 << 16, std::fs::File::open(path)?);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.write(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(())
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The part of a name that is safe in any file system and shell.
fn file_name(name: &str) -> String {
    name.chars().take(80).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}
