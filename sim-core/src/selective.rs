//! Times only the chosen launches of a long program, and runs the others functionally.
//!
//! An untimed launch leaves the caches as they were, and takes the functional engine's nominal time.

use std::ops::{Range, RangeInclusive};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::{Engine, Finished, Progress};
use crate::exec::Launch;

/// The launches whose number lies in one of some ranges, or whose kernel's name holds one of some texts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    numbers: Vec<RangeInclusive<u64>>,
    names: Vec<String>,
}

impl FromStr for Selection {
    type Err = String;

    /// Reads a list such as `gemm,3,10-19,100-`.
    fn from_str(list: &str) -> Result<Selection, String> {
        let mut selection = Selection::default();
        for term in list.split(',').map(str::trim) {
            if term.starts_with(|first: char| !first.is_ascii_digit() && first != '-') {
                selection.names.push(term.into());
                continue;
            }
            let (first, last) = term.split_once('-').unwrap_or((term, term));
            let last = if last.is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
            match (first.trim().parse(), last) {
                (Ok(first), Ok(last)) if first <= last => selection.numbers.push(first..=last),
                _ => {
                    return Err(format!(
                        "`{term}` is neither part of a kernel's name nor a range such as 3, 10-19 or 100-"
                    ));
                }
            }
        }
        Ok(selection)
    }
}

impl Selection {
    fn holds(&self, number: u64, name: &str) -> bool {
        self.numbers.iter().any(|range| range.contains(&number)) || self.names.iter().any(|part| name.contains(part))
    }
}

/// Two engines that take turns, so that a kernel in one can wait for a kernel in the other.
pub(crate) struct Selective {
    selection: Selection,
    /// The untimed engine, then the timed one, each with the state in which it last stopped.
    engines: [(Box<dyn Engine>, Progress); 2],
    turn: usize,
}

impl Selective {
    pub fn new(selection: Selection, untimed: Box<dyn Engine>, timed: Box<dyn Engine>) -> Selective {
        Selective { selection, engines: [untimed, timed].map(|engine| (engine, Progress::Idle)), turn: 0 }
    }
}

impl Engine for Selective {
    fn now(&self) -> u64 {
        self.engines[0].0.now().max(self.engines[1].0.now())
    }

    fn start(&mut self, launch: Arc<Launch>) {
        let now = self.now();
        let (engine, progress) = &mut self.engines[usize::from(self.selection.holds(launch.id, &launch.kernel.name))];
        if *progress == Progress::Idle {
            engine.advance(Some(now), &mut Vec::new());
        }
        engine.start(launch);
        *progress = Progress::Busy;
    }

    fn advance(&mut self, until: Option<u64>, finished: &mut Vec<Finished>) -> Progress {
        if self.engines[1 - self.turn].1 != Progress::Idle {
            self.turn = 1 - self.turn;
        }
        let (engine, progress) = &mut self.engines[self.turn];
        let before = finished.len();
        *progress = engine.advance(until, finished);
        let moved = *progress == Progress::Busy || finished.len() > before;
        match (*progress, &mut self.engines[1 - self.turn].1) {
            (own, Progress::Idle) => own,
            (_, other) if moved => {
                // It may have written what the other waits for.
                *other = Progress::Busy;
                Progress::Busy
            }
            (Progress::Stalled { on_host }, Progress::Stalled { on_host: too }) => {
                Progress::Stalled { on_host: on_host | *too }
            }
            (_, other) => *other,
        }
    }

    fn abort(&mut self, finished: &mut Vec<Finished>) {
        for (engine, progress) in &mut self.engines {
            engine.abort(finished);
            *progress = Progress::Idle;
        }
    }

    fn copied(&mut self, physical: Range<u64>) {
        self.engines[1].0.copied(physical);
    }

    fn oldest(&self) -> Option<(&Launch, u64)> {
        self.engines.iter().filter_map(|(engine, _)| engine.oldest()).min_by_key(|(launch, _)| launch.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_ranges_add_up() {
        let selection: Selection = "gemm, 3,10 - 11,100-".parse().unwrap();
        assert_eq!(
            (0..102).filter(|&number| selection.holds(number, "add()")).collect::<Vec<_>>(),
            [3, 10, 11, 100, 101]
        );
        assert!(selection.holds(0, "void sgemm<16>(float*)"));
        assert!(["", "a,", "5-2", "-3", "1x"].iter().all(|list| list.parse::<Selection>().is_err()));
    }
}
