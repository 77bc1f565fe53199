//! The settings of a run as command-line flags, made from the table that also gives the `WARPSIM_*` variables.

use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use sim_core::session::{FLAGS, Flag, SessionError, Settings};

/// The flags that mean something without a program.
const OF_DEMO: [&str; 7] = ["gpu", "set", "functional", "threads", "stats", "trace", "quiet"];

/// Each heading of the help, by the first flag under it.
const HEADINGS: [(&str, &str); 4] =
    [("stats", "Measuring"), ("check", "Checks"), ("coverage", "Coverage"), ("max-instructions", "Other")];

/// The values that were given, not yet checked.
pub struct Flags<const DEMO: bool = false>(ArgMatches);

impl<const DEMO: bool> Flags<DEMO> {
    pub fn settings(&self) -> Result<Settings, SessionError> {
        Settings::from_flags(|flag| self.0.try_get_many(flag.name).into_iter().flatten().flatten().cloned().collect())
    }
}

fn argument(flag: &Flag) -> Arg {
    let argument = Arg::new(flag.name).long(flag.name).help(flag.help).action(ArgAction::Append);
    match flag.value {
        Some(value) if value.ends_with("FILE") => argument.value_name(value).value_hint(ValueHint::FilePath),
        Some(value) => argument.value_name(value).allow_negative_numbers(true),
        // A switch takes a value only after `=`, so that it cannot swallow the program's name.
        None => argument
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("on")
            .value_name(if flag.name == "check" { "KINDS" } else { "off" }),
    }
}

impl<const DEMO: bool> clap::Args for Flags<DEMO> {
    fn augment_args(command: clap::Command) -> clap::Command {
        let mut heading = None;
        command.args(FLAGS.iter().filter(|flag| !DEMO || OF_DEMO.contains(&flag.name)).map(|flag| {
            heading =
                HEADINGS.iter().find(|(first, _)| !DEMO && *first == flag.name).map(|&(_, title)| title).or(heading);
            argument(flag).help_heading(heading)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<const DEMO: bool> clap::FromArgMatches for Flags<DEMO> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Flags(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}
