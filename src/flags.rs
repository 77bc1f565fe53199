//! The settings of a run as command-line flags, made from the table that also gives the `WARPSIM_*` variables.

use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use sim_core::session::{FLAGS, Flag, SessionError, Settings};

/// The values that were given, not yet checked.
pub struct Flags(ArgMatches);

impl Flags {
    pub fn settings(&self) -> Result<Settings, SessionError> {
        Settings::from_flags(|flag| self.0.get_many(flag.name).into_iter().flatten().cloned().collect())
    }
}

fn argument(flag: &Flag) -> Arg {
    let argument = Arg::new(flag.name).long(flag.name).help(flag.help).action(ArgAction::Append);
    match flag.value {
        Some(value) if value.ends_with("FILE") => argument.value_name(value).value_hint(ValueHint::FilePath),
        Some(value) => argument.value_name(value).allow_negative_numbers(true),
        // A switch takes a value only after `=`, so that it cannot swallow the program's name.
        None => argument.num_args(0..=1).require_equals(true).default_missing_value("on").value_name("off"),
    }
}

impl clap::Args for Flags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(FLAGS.iter().map(argument))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Flags(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}
