//! How warpsim writes to standard error: messages, tables, figures and the progress bar.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The characters of a kernel's name in a table.
const NAME_WIDTH: usize = 40;
const BAR_WIDTH: usize = 24;
/// How long a job runs before it gets a bar, and the time between redraws.
const PATIENCE: Duration = Duration::from_millis(1000);
const REDRAW: Duration = Duration::from_millis(200);

fn is_interactive() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn paint(style: &str, text: &str) -> String {
    let wanted = is_interactive() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if wanted { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
}

/// One write, so that processes do not mix their lines. A closed stream is the user's choice and no error.
fn emit(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Prints a message after warpsim's name. A leading `error`, `warning` or `note` is coloured.
pub fn say(message: &str) {
    let styles = [("error", "1;31"), ("warning", "1;33"), ("note", "1;36")];
    let (label, rest) = match (styles.iter().find(|(word, _)| message.starts_with(word)), message.find(':')) {
        (Some((_, style)), Some(end)) => (paint(style, &message[..end]), &message[end..]),
        _ => (String::new(), message),
    };
    let wipe = if is_interactive() { "\x1b[K" } else { "" };
    emit(&format!("{wipe}{}: {label}{rest}\n", paint("1", "warpsim")));
}

/// Aligns rows under a header, indented and without a final line break. Columns of figures are set to the right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut lines = vec![header.iter().map(|&title| title.to_owned()).collect::<Vec<_>>()];
    lines.extend(rows);
    let layout = |column: usize| {
        let cells = lines.iter().filter_map(move |line| line.get(column));
        let is_figure = |cell: &String| cell.starts_with(|first: char| first.is_ascii_digit()) || cell == "-";
        (cells.clone().map(|cell| cell.chars().count()).max().unwrap_or(0), column > 0 && cells.skip(1).all(is_figure))
    };
    let columns: Vec<_> = (0..header.len()).map(layout).collect();
    let align = |(cell, &(width, right)): (&String, &(usize, bool))| {
        if right { format!("  {cell:>width$}") } else { format!("  {cell:<width$}") }
    };
    let lines = lines.iter().map(|line| line.iter().zip(&columns).map(align).collect::<String>().trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// A number with its thousands set apart.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// Seconds to three figures, in a fitting unit.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
    let (size, unit) = units.into_iter().find(|&(size, _)| seconds >= 0.9995 * size).unwrap_or((1e-9, "ns"));
    let value = seconds / size;
    format!("{value:.*} {unit}", usize::from(value < 9.995) + usize::from(value < 99.95))
}

/// A demangled kernel name without its return type and parameters, cut down to fit a table.
pub fn short_name(name: &str) -> String {
    let name = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    let mut depth = 0;
    let mut outside_templates = |c: char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0
    };
    let name: String =
        name.chars().filter(|c| !c.is_control()).take_while(|&c| !(outside_templates(c) && c == '(')).collect();
    if name.chars().count() <= NAME_WIDTH {
        return name;
    }
    // Namespaces say the least, so they go first.
    let start = name[..name.find('<').unwrap_or(name.len())].rfind("::").map_or(0, |at| at + 2);
    match name[start..].chars().count() {
        ..=NAME_WIDTH => name[start..].to_owned(),
        _ => name[start..].chars().take(NAME_WIDTH - 3).chain("...".chars()).collect(),
    }
}

/// A progress bar on a terminal. It is drawn to the right of the cursor, so a line that the program has begun stays.
pub struct ProgressLine(Option<Mutex<Option<Job>>>);

struct Job {
    started: Instant,
    drawn: Option<Instant>,
}

impl ProgressLine {
    pub fn new(wanted: bool) -> ProgressLine {
        ProgressLine((wanted && is_interactive()).then(Mutex::default))
    }

    pub fn show(&self, name: &str, done: u64, total: u64) {
        let Some(mut job) = self.0.as_ref().map(Mutex::lock) else { return };
        let now = Instant::now();
        let job = job.get_or_insert(Job { started: now, drawn: None });
        if now < job.drawn.map_or(job.started + PATIENCE, |drawn| drawn + REDRAW) {
            return;
        }
        job.drawn = Some(now);
        let bar = "#".repeat((BAR_WIDTH as f64 * done.min(total) as f64 / total.max(1) as f64) as usize);
        let (done, total, seconds) = (count(done), count(total), (now - job.started).as_secs());
        // Save the cursor, stop wrapping, draw, and put both back.
        emit(&format!(
            "\x1b7\x1b[?7l[{bar:-<BAR_WIDTH$}] {done}/{total} {seconds} s  {}\x1b[K\x1b[?7h\x1b8",
            short_name(name)
        ));
    }

    pub fn clear(&self) {
        if self.0.as_ref().and_then(|job| job.lock().take()?.drawn).is_some() {
            emit("\x1b[K");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_says_least() {
        assert_eq!(short_name("void (anonymous namespace)::fill<(Mode)1, int>(int*, int)"), "fill<(Mode)1, int>");
        let long =
            "void cub::CUB_200302_520_NS::DeviceScanKernel<cub::DeviceScanPolicy<int, cub::Sum>::Policy900>(int*)";
        assert_eq!(short_name(long), "DeviceScanKernel<cub::DeviceScanPolic...");
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.99996e-3, 12.34e-6, 7e-9, 1234.0].map(duration), ["1.00 ms", "12.3 us", "7.00 ns", "1234 s"]);
        assert_eq!([0, 999, 1_002_030].map(count), ["0", "999", "1,002,030"]);
    }
}
