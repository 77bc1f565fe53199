//! The syntax of `gpgpusim.config`, and a record of which of its options have been used.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::config::ConfigError;

/// One option's value and where it stands.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub name: String,
    pub text: String,
    pub place: String,
}

impl Setting {
    pub fn refuse(&self, expected: &str) -> ConfigError {
        ConfigError::new(&self.place, format!("`-{}` is `{}`, but must be {expected}", self.name, self.text))
    }

    /// Reads the value, or a part of it, as a number.
    pub fn parse<T: FromStr>(&self, part: &str) -> Result<T, ConfigError> {
        part.trim().parse().map_err(|_| self.refuse(if part == self.text { "a number" } else { "made of numbers" }))
    }

    pub fn number(&self) -> Result<u32, ConfigError> {
        self.parse(&self.text)
    }

    pub fn list<T: FromStr>(&self, separator: char) -> Result<Vec<T>, ConfigError> {
        self.text.split(separator).map(|part| self.parse(part)).collect()
    }
}

pub(super) struct Options {
    file: String,
    /// Each with whether it has been asked for.
    settings: BTreeMap<String, (Setting, bool)>,
}

/// Words with their lines. `#` starts a comment, and quotes join words, over line ends too.
fn words(file: &str, text: &str) -> Result<Vec<(String, usize)>, ConfigError> {
    let (mut words, mut open): (Vec<(String, usize)>, bool) = (Vec::new(), false);
    for (line, number) in text.lines().zip(1..) {
        for word in line.split('#').next().unwrap_or_default().split_whitespace() {
            if !open {
                words.push((String::new(), number));
            }
            open ^= word.matches('"').count() % 2 == 1;
            words.last_mut().into_iter().for_each(|(joined, _)| joined.extend(word.chars().filter(|&c| c != '"')));
        }
    }
    match words.last().filter(|_| open) {
        Some((_, line)) => Err(ConfigError::new(format!("{file}:{line}"), "this quote is never closed")),
        None => Ok(words),
    }
}

impl Options {
    /// Reads `-name value` pairs. A later one wins, and a flag without a value is on.
    pub fn parse(file: &str, text: &str) -> Result<Options, ConfigError> {
        let is_name = |word: &str| word.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        let (mut settings, mut words) = (BTreeMap::new(), words(file, text)?.into_iter().peekable());
        while let Some((word, line)) = words.next() {
            let place = format!("{file}:{line}");
            if !is_name(&word) {
                return Err(ConfigError::new(
                    place,
                    format!("expected an option such as -gpgpu_n_clusters, not `{word}`"),
                ));
            }
            let text = words.next_if(|(next, _)| !is_name(next)).map_or("1".into(), |(value, _)| value);
            settings.insert(word[1..].to_ascii_lowercase(), (Setting { name: word[1..].into(), text, place }, false));
        }
        Ok(Options { file: file.into(), settings })
    }

    pub fn find(&mut self, name: &str) -> Option<Setting> {
        let (setting, used) = self.settings.get_mut(&name.to_ascii_lowercase())?;
        *used = true;
        Some(setting.clone())
    }

    /// An option, or else GPGPU-Sim's default for it.
    pub fn get(&mut self, name: &str, default: &str) -> Setting {
        self.find(name).unwrap_or_else(|| Setting { name: name.into(), text: default.into(), place: self.file.clone() })
    }

    pub fn number(&mut self, name: &str, default: u32) -> Result<u32, ConfigError> {
        self.get(name, &default.to_string()).number()
    }

    pub fn unused(&self) -> impl Iterator<Item = &Setting> {
        self.settings.values().filter(|(_, used)| !used).map(|(setting, _)| setting)
    }
}
