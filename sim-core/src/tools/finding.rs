//! A bug that a check has found, and how it is shown.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Kind, source};
use crate::session::terminal::short_name;

/// Template libraries make names of thousands of characters.
const LONG_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub kind: Kind,
    pub headline: String,
    /// Empty for a finding about the host.
    pub kernel: String,
    /// The place of the bug comes first.
    pub places: Vec<Place>,
    pub note: String,
    /// How often it happened. The rest describes the first time.
    pub count: u64,
}

/// A line of the program, and what happened there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// `None` without line information.
    pub line: Option<(String, u32)>,
    /// What stands in for the line: an instruction, or a function of the host.
    pub otherwise: String,
    pub label: String,
}

impl Finding {
    /// What repeats have in common.
    pub(super) fn identity(&self) -> (Kind, String, Vec<String>) {
        let mut places: Vec<_> = self.places.iter().map(Place::position).collect();
        places.sort_unstable();
        (self.kind, self.kernel.clone(), places)
    }
}

impl Place {
    pub(super) fn position(&self) -> String {
        match &self.line {
            Some((file, line)) => format!("{}:{line}", source::relative(&source::normalise(file))),
            None => self.otherwise.clone(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "error[{}]: {}", self.kind, self.headline)?;
        if !self.kernel.is_empty() {
            let name = if self.kernel.len() > LONG_NAME { short_name(&self.kernel) } else { self.kernel.clone() };
            write!(f, "\n  in kernel {name}")?;
        }
        for place in &self.places {
            write!(f, "\n  {}: {}", place.position(), place.label)?;
            if let Some((line, text)) =
                place.line.as_ref().and_then(|(file, line)| Some((line, source::line_text(file, *line)?)))
            {
                write!(f, "\n  {line:>5} | {text}")?;
            }
        }
        if !self.note.is_empty() {
            write!(f, "\n  {}", self.note)?;
        }
        if self.places.first().is_some_and(|place| place.line.is_none()) {
            write!(
                f,
                "\n  build with {} to see source lines",
                if self.kernel.is_empty() { "-g" } else { "-lineinfo" }
            )?;
        }
        if self.count > 1 {
            write!(f, "\n  this is the first of {} like it", self.count)?;
        }
        Ok(())
    }
}
