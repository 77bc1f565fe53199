//! The suppression file: one `KIND PATTERN` to a line.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{Finding, Kind, source};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    /// `None` stands for every kind.
    kind: Option<Kind>,
    pattern: String,
}

impl Suppressions {
    pub fn read(path: &Path) -> Result<Suppressions, String> {
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        match file.map_err(|cause| format!("cannot read it: {cause}"))? as u64 {
            0..=MOST_BYTES if bytes.contains(&0) => Err("it is not UTF-8 text; save it as that".to_owned()),
            0..=MOST_BYTES => Suppressions::parse(&String::from_utf8_lossy(&bytes)),
            _ => Err(format!("it has more than {} MiB", MOST_BYTES >> 20)),
        }
    }

    fn parse(text: &str) -> Result<Suppressions, String> {
        let mut rules = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            // The names of lambdas hold a `#`, so a comment's must begin a word.
            let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
            let rule = match words[..] {
                [] => continue,
                [_] => {
                    Err("a kind needs a pattern after it, such as `kernel.cu:12`, a kernel's name or `*`".to_owned())
                }
                [kind, ..] => (kind != "*")
                    .then(|| Kind::parse(kind))
                    .transpose()
                    .map(|kind| Rule { kind, pattern: words[1..].join(" ") }),
            };
            rules.push(rule.map_err(|why| format!("line {}: {why}", index + 1))?);
        }
        Ok(Suppressions(rules))
    }

    pub fn hide(&self, finding: &Finding) -> bool {
        self.0.iter().filter(|rule| rule.kind.is_none_or(|kind| kind == finding.kind)).any(|rule| {
            let (whole, ending) = (WildMatch::new(&rule.pattern), WildMatch::new(&format!("*/{}", rule.pattern)));
            let mut lines = finding.places.iter().filter_map(|place| place.line.as_ref());
            let signature = finding.kernel.trim_start_matches("void ");
            let bare = signature.split(['<', '(']).next().unwrap_or_default();
            [&finding.kernel, signature, bare].iter().any(|name| whole.matches(name))
                || lines.any(|(file, line)| {
                    let file = source::normalise(file);
                    [format!("{file}:{line}"), file].iter().any(|name| whole.matches(name) || ending.matches(name))
                })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::Place;

    #[test]
    fn a_rule_matches_a_kernel_a_file_or_a_line() {
        let place =
            Place { line: Some(("/src/graph/bfs.cu".into(), 11)), otherwise: String::new(), label: String::new() };
        let (headline, note) = Default::default();
        let finding = Finding {
            kind: Kind::Race,
            headline,
            kernel: "void bfs<int>(int*)".into(),
            places: vec![place],
            note,
            count: 1,
        };
        let hides = |text| Suppressions::parse(text).unwrap().hide(&finding);
        for text in [
            "race bfs",
            "* bfs<int>*",
            "\u{feff}# why\r\n\r\n RACE\tbfs.cu:11  # benign\r\n",
            "race graph/*",
            "race bfs.cu",
        ] {
            assert!(hides(text), "{text}");
        }
        for text in ["", "leak *", "race bfs.cu:1", "race fs.cu", "race bf"] {
            assert!(!hides(text), "{text}");
        }
    }

    #[test]
    fn a_bad_rule_is_refused_with_its_line() {
        assert!(Suppressions::parse("race a\r\nrace").unwrap_err().starts_with("line 2: a kind needs a pattern"));
        assert!(Suppressions::parse("rase a").unwrap_err().starts_with("line 1: `rase` is not a kind"));
    }
}
