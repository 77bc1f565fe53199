//! Cobertura's XML (`coverage-04.dtd`), which GitLab, Jenkins and Azure show.

use std::time::SystemTime;

use super::model::{Coverage, File, Ratio};
use crate::exec::demangle;
use crate::tools::source;

pub(super) fn render(coverage: &Coverage) -> String {
    let (lines, branches) = (coverage.total(File::line_ratio), coverage.total(File::branch_ratio));
    let (rates, version) = (rates(lines, branches), env!("CARGO_PKG_VERSION"));
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let here = escape(&source::normalise("."));
    let classes: String = coverage.files.iter().map(|(path, file)| class(path, file)).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<coverage {rates} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="{version}" timestamp="{timestamp}">
<sources><source>{here}</source></sources>
<packages><package name="device" {rates}><classes>
{classes}</classes></package></packages>
</coverage>
"#,
        lines.hit, lines.all, branches.hit, branches.all
    )
}

fn class(path: &str, file: &File) -> String {
    let (path, own_rates) = (escape(source::relative(path)), rates(file.line_ratio(), file.branch_ratio()));
    let methods = file.functions.iter().map(|(symbol, &(line, count))| {
        let (name, rates) = (escape(&demangle(symbol)), rates(Ratio::of([count]), Ratio::default()));
        format!("<method name=\"{name}\" signature=\"\" {rates}><lines><line number=\"{line}\" hits=\"{count}\"/></lines></method>\n")
    });
    let lines = file.lines.iter().map(|(&line, count)| {
        let branches = match Ratio::of(file.branches_on(line).flat_map(|branch| branch.ways)) {
            Ratio { all: 0, .. } => "branch=\"false\"".to_owned(),
            Ratio { hit, all } => format!("branch=\"true\" condition-coverage=\"{}% ({hit}/{all})\"", 100 * hit / all),
        };
        format!("<line number=\"{line}\" hits=\"{count}\" {branches}/>\n")
    });
    let (methods, lines): (String, String) = (methods.collect(), lines.collect());
    format!(
        "<class name=\"{path}\" filename=\"{path}\" {own_rates}>\n<methods>\n{methods}</methods>\n<lines>\n{lines}</lines>\n</class>\n"
    )
}

fn rates(lines: Ratio, branches: Ratio) -> String {
    format!(r#"line-rate="{:.4}" branch-rate="{:.4}" complexity="0""#, lines.fraction(), branches.fraction())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(char::is_control, " ")
}
