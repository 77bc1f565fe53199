//! Builds a [`Config`] from a model, the models that it extends, and `KEY=VALUE` settings.
//!
//! Each value remembers where it was written, so that any complaint can point there.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Config, ConfigError, PRESETS, gpgpusim, schema};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_EXTENDS: usize = 16;

/// Values by dotted key, each with its place: `file:line` or the flag.
#[derive(Default)]
pub(super) struct Settings {
    values: BTreeMap<String, (Value, String)>,
    pub notes: Vec<String>,
}

/// The candidate closest to a mistyped word, if any is close.
pub(super) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let last = |key: &'_ str| key.rsplit('.').next().map(str::to_owned);
    let likeness = |candidate: &str| {
        // The right name in the wrong section is a likelier slip than its spelling suggests.
        strsim::normalized_damerau_levenshtein(&word, candidate)
            + if last(&word) == last(candidate) { 0.3 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Reads a text file of modest size, without its byte-order mark.
pub(super) fn read_text(path: &Path) -> Result<String, ConfigError> {
    let refuse = |message: String| ConfigError::new(path.display(), message);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse("is larger than 1 MiB, the limit for a model".into()));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

impl Settings {
    pub fn set(&mut self, key: &str, value: impl Into<Value>, place: impl Into<String>) {
        self.values.insert(key.into(), (value.into(), place.into()));
    }

    /// Adds a built-in model, or a file whose path is relative to `folder`.
    pub fn add_model(&mut self, gpu: &str, folder: &Path, depth: usize) -> Result<(), ConfigError> {
        if let Some((name, text)) = PRESETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(gpu.trim())) {
            return self.add_toml(name, &format!("{name}.toml"), text, folder, depth);
        }
        let path = folder.join(gpu);
        if !path.exists() {
            let names = PRESETS.iter().map(|(name, _)| *name);
            let hint = nearest(gpu, names.clone()).map(|name| format!("; did you mean `{name}`?"));
            let hint = hint.unwrap_or_else(|| format!(" ({})", names.collect::<Vec<_>>().join(", ")));
            return Err(ConfigError::new(path.display(), format!("is neither a file nor a built-in model{hint}")));
        }
        let text = read_text(&path)?;
        if gpgpusim::recognises(&text) {
            return gpgpusim::import(self, &path, &text);
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        self.add_toml(&name, &path.to_string_lossy(), &text, path.parent().unwrap_or(folder), depth)
    }

    fn add_toml(&mut self, name: &str, file: &str, text: &str, folder: &Path, depth: usize) -> Result<(), ConfigError> {
        let breaks: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let place = |offset: usize| format!("{file}:{}", breaks.partition_point(|&at| at < offset) + 1);
        let syntax =
            |error: toml::de::Error| ConfigError::new(place(error.span().unwrap_or_default().start), error.message());
        let mut own = Settings::default();
        own.flatten("", DeTable::parse(text).map_err(syntax)?.into_inner(), &place)?;
        if let Some((base, place)) = own.values.remove("extends") {
            let base =
                base.as_str().ok_or_else(|| ConfigError::new(&place, "`extends` must name a model or a file"))?;
            if depth == MAX_EXTENDS {
                return Err(ConfigError::new(
                    place,
                    format!("`extends` forms a loop or nests over {MAX_EXTENDS} deep"),
                ));
            }
            self.add_model(base, folder, depth + 1)?;
        }
        self.set("name", name, file);
        self.values.extend(own.values);
        Ok(())
    }

    fn flatten(&mut self, prefix: &str, table: DeTable, place: &dyn Fn(usize) -> String) -> Result<(), ConfigError> {
        for (key, value) in table {
            let (name, here) = (format!("{prefix}{}", key.get_ref()), place(key.span().start));
            let span = value.span();
            match value.into_inner() {
                DeValue::Table(inner) => self.flatten(&format!("{name}."), inner, place)?,
                leaf => {
                    let leaf = toml::de::ValueDeserializer::from(toml::Spanned::new(span, leaf));
                    let value: Value = serde::Deserialize::deserialize(leaf)
                        .map_err(|error: toml::de::Error| ConfigError::new(&here, error.message()))?;
                    self.set(&name, value, here);
                }
            }
        }
        Ok(())
    }

    /// Adds `KEY=VALUE`. The value is TOML, except that text needs no quotes.
    pub fn add_assignment(&mut self, assignment: &str) -> Result<(), ConfigError> {
        let place = format!("--set {assignment}");
        let (key, text) = assignment
            .split_once('=')
            .ok_or_else(|| ConfigError::new(&place, "expected KEY=VALUE, as in sm.count=8"))?;
        let value = text.trim().parse::<Value>().unwrap_or_else(|_| text.trim().into());
        self.set(key.trim(), value, place);
        Ok(())
    }

    /// Where the last written of `keys` stands. A flag is later than any file.
    fn place(&self, keys: &[&str]) -> String {
        let places = || keys.iter().filter_map(|key| self.values.get(*key)).map(|(_, place)| place);
        let built_in = |place: &str| PRESETS.iter().any(|(name, _)| place.starts_with(&format!("{name}.toml")));
        let chosen = places().min_by_key(|place| (!place.starts_with("--set"), built_in(place)));
        chosen.or(self.values.get("name").map(|(_, place)| place)).cloned().unwrap_or_default()
    }

    fn check_keys(&self) -> Result<(), ConfigError> {
        let keys = schema::keys();
        for (name, (value, place)) in self.values.iter().filter(|(name, _)| !name.starts_with("policies.")) {
            let Some(key) = keys.iter().find(|key| key.name == *name) else {
                let hint = match nearest(name, keys.iter().map(|key| key.name.as_str())) {
                    Some(other) => format!("did you mean `{other}`?"),
                    None => "`warpsim config show` lists the keys".into(),
                };
                return Err(ConfigError::new(place, format!("unknown key `{name}`; {hint}")));
            };
            let number = value.as_float().or(value.as_integer().map(|integer| integer as f64));
            if let (Some(number), Some((low, high))) = (number, key.range())
                && !(low..=high).contains(&number)
            {
                return Err(ConfigError::new(place, format!("`{name}` is {value}, but must be from {low} to {high}")));
            }
        }
        Ok(())
    }

    pub fn build(&self) -> Result<Config, ConfigError> {
        self.check_keys()?;
        let mut root = Table::new();
        for (name, (value, place)) in &self.values {
            let mut path = name.split('.');
            let leaf = path.next_back().unwrap_or_default();
            let table =
                path.try_fold(&mut root, |table, part| table.entry(part).or_insert(Table::new().into()).as_table_mut());
            table
                .ok_or_else(|| ConfigError::new(place, format!("unknown key `{name}`")))?
                .insert(leaf.into(), value.clone());
        }
        let config: Config = serde_path_to_error::deserialize(root).map_err(|error| {
            let (key, message) = (error.path().to_string(), error.inner().message().trim());
            let hint =
                if message.starts_with("missing") { "; add it, or start with `extends = \"gtx480\"`" } else { "" };
            let subject = if key == "." { String::new() } else { format!("`{key}`: ") };
            ConfigError::new(self.place(&[&key]), format!("{subject}{message}{hint}"))
        })?;
        config.check().map_err(|broken| {
            let keys: Vec<&str> = broken.keys.iter().map(String::as_str).collect();
            ConfigError::new(self.place(&keys), broken.rule)
        })?;
        Ok(Config { notes: self.notes.clone(), ..config })
    }
}
