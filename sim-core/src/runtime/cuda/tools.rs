//! What the runtime does for coverage and the checks.

use super::{Api, Handle};

impl Api<'_> {
    /// Shows what the checks have found since the last call.
    pub(super) fn show_findings(&mut self) {
        for finding in self.runtime.tools.checker.iter().flat_map(|checker| checker.take_findings()) {
            self.flush_output();
            self.runtime.session.found(&finding);
        }
    }

    /// Reports the allocations of one context, or of all, as leaks.
    fn report_leaks(&mut self, context: Option<Handle>, occasion: &str) {
        let Some(checker) = &self.runtime.tools.checker else { return };
        let owners =
            self.state.owners.iter().filter(|(_, owner)| !owner.freed && context.is_none_or(|it| it == owner.context));
        let mut starts: Vec<u64> =
            owners.map(|(&start, _)| start).filter(|&start| !self.state.graphs.owns(start)).collect();
        starts.sort_unstable();
        checker.leaked(&starts, occasion);
        self.show_findings();
    }

    /// `cudaDeviceReset`, by which a program says that it has freed what it meant to.
    pub fn reset_device(&mut self, device: usize) {
        let context = self.primary_of(device);
        self.drain(context);
        // After a fault a program cannot free anything.
        if self.healthy(context).is_ok() {
            self.report_leaks(Some(context), "cudaDeviceReset");
        }
        self.reset_primary(device);
    }

    /// Called once, after the program's last destructor.
    pub fn report_leaks_at_exit(&mut self) {
        let is_healthy = self.state.contexts.select(|context| context.sticky.is_some()).is_empty();
        if is_healthy && self.runtime.tools.checker.as_ref().is_some_and(|checker| checker.kinds.leaks_at_exit) {
            self.report_leaks(None, "the program ends");
        }
    }

    /// Makes all code that is known so far part of the coverage, so that what never runs shows as such.
    pub(super) fn cover_all_code(&self) {
        let Some(recorder) = &self.runtime.tools.recorder else { return };
        for code in self.runtime.programs.all_code().iter().filter(|code| code.begin_covering()) {
            let mut units = code.parsed().into_iter().flat_map(|parsed| parsed.linked.units());
            if let Err(cause) = units.try_for_each(|unit| recorder.add(unit).map(drop)) {
                self.runtime.session.say(&format!("error: cannot record coverage: {cause}; TMPDIR chooses the folder"));
                self.runtime.session.fail();
            }
        }
    }
}
