//! The launches of all processes as they finish, and their merge into the statistics file.
//!
//! A record is one appended write: a line break, the process's and the launch's numbers, and the JSON.
//! The break comes first so that a write cut short spoils no other record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;

use super::Settings;
use crate::config::Config;
use crate::stats::{self, csv};

pub(super) struct Journal(File);

/// The whole records of a journal, in launch order.
pub(super) struct Records<'a> {
    file: &'a File,
    records: Vec<Record>,
    /// Whether a record was cut short.
    damaged: bool,
}

/// Where a record's JSON stands in the journal.
#[derive(Clone, Copy)]
struct Record {
    process: u32,
    launch: u64,
    offset: u64,
    length: u32,
}

/// A journal for each file that the settings ask for.
#[derive(Default)]
pub(super) struct Journals {
    pub stats: Option<Journal>,
    pub trace: Option<Journal>,
}

impl Journals {
    pub fn new(settings: &Settings, open: impl Fn(&str) -> io::Result<Journal>) -> io::Result<Journals> {
        let journal = |wanted: bool, name| wanted.then(|| open(name)).transpose();
        Ok(Journals {
            stats: journal(settings.needs_journal(), "launches")?,
            trace: journal(settings.trace.is_some(), "events")?,
        })
    }
}

impl Journal {
    pub fn open(path: &Path) -> io::Result<Journal> {
        File::options().read(true).append(true).create(true).open(path).map(Journal)
    }

    pub fn unnamed() -> io::Result<Journal> {
        Ok(Journal(tempfile::Builder::new().append(true).tempfile()?.into_file()))
    }

    /// `launch` orders the records of one process.
    pub fn append(&self, process: u32, launch: u64, value: &impl Serialize) -> io::Result<()> {
        let mut record = Vec::with_capacity(2048);
        write!(record, "\n{process} {launch} ")?;
        serde_json::to_writer(&mut record, value)?;
        record.push(b';');
        (&self.0).write_all(&record)
    }

    /// Writes a journal of launches as the statistics file.
    pub fn export(&self, path: &Path, config: &Config, partial: bool) -> io::Result<()> {
        let records = self.read()?;
        let partial = partial || records.damaged;
        let row = |json: io::Result<Vec<u8>>| {
            let mut row = csv::flatten(serde_json::from_slice(&json?)?);
            row.insert("partial".into(), partial.into());
            Ok(row)
        };
        stats::write_atomically(path, |out| match path.extension() {
            Some(ending) if ending.eq_ignore_ascii_case("csv") => {
                csv::write(out, &["name"], || records.iter().map(row))
            }
            _ => stats::write_json(out, config, partial, records.iter()),
        })
    }

    pub fn export_gpgpusim_log(&self, path: &Path) -> io::Result<()> {
        let records = self.read()?;
        let kernels = records.iter().map(|json| Ok(serde_json::from_slice(&json?)?));
        stats::write_atomically(path, |out| stats::gpgpusim_log::write(out, kernels))
    }

    pub fn read(&self) -> io::Result<Records<'_>> {
        (&self.0).rewind()?;
        let (mut records, mut damaged, mut start) = (Vec::new(), false, 0);
        for line in BufReader::new(&self.0).split(b'\n') {
            let line = line?;
            match parse(&line, start) {
                Some(record) => records.push(record),
                None => damaged |= !line.is_empty(),
            }
            start += line.len() as u64 + 1;
        }
        // Launches finish out of order. Each process keeps its places in the journal, and fills them in launch order.
        let mut places: Vec<usize> = (0..records.len()).collect();
        places.sort_by_key(|&place| records[place].process);
        let mut sorted = records.clone();
        sorted.sort_by_key(|record| (record.process, record.launch));
        places.into_iter().zip(sorted).for_each(|(place, record)| records[place] = record);
        Ok(Records { file: &self.0, records, damaged })
    }
}

impl Records<'_> {
    /// The JSON of each record.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        self.records.iter().map(|record| {
            let mut json = vec![0; record.length as usize];
            self.file.read_exact_at(&mut json, record.offset).map(|()| json)
        })
    }
}

fn parse(line: &[u8], start: u64) -> Option<Record> {
    let line = std::str::from_utf8(line).ok()?.strip_suffix(';').filter(|line| line.ends_with(['}', ']']))?;
    let (process, rest) = line.split_once(' ')?;
    let (launch, json) = rest.split_once(' ')?;
    let offset = start + (line.len() - json.len()) as u64;
    Some(Record { process: process.parse().ok()?, launch: launch.parse().ok()?, offset, length: json.len() as u32 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::KernelStats;

    #[test]
    fn launches_come_out_in_order_and_a_torn_record_makes_the_file_partial() {
        let journal = Journal::unnamed().unwrap();
        let append = |process, launch, name: &str| {
            journal
                .append(process, launch, &KernelStats { name: name.into(), launch, ..KernelStats::default() })
                .unwrap();
        };
        append(0, 1, "b");
        append(0, 0, "a");
        (&journal.0).write_all(b"\n2 0 {\"name\":\"to").unwrap();
        append(1, 0, "c");
        append(0, 2, "d\n");
        let file = tempfile::NamedTempFile::new().unwrap();
        journal.export(file.path(), &Config::load("gtx480", &[]).unwrap(), false).unwrap();
        let read: serde_json::Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        let names: Vec<_> = read["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["name"]).collect();
        assert_eq!(names, ["a", "b", "c", "d\n"]);
        assert_eq!((&read["format"], &read["partial"]), (&1.into(), &true.into()));
        assert!(read["kernels"][0].get("cycles").is_none());
    }
}
