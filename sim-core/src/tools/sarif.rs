//! Findings as SARIF 2.1.0, which code-review pages read.

use serde_json::{Value, json};

use super::options::KINDS;
use super::{Finding, Place, source};

pub(super) fn render(findings: &[Finding]) -> String {
    let rules = KINDS.map(|(_, name, text)| json!({ "id": name, "shortDescription": { "text": text } }));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "warpsim", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
}

fn result(finding: &Finding) -> Value {
    let locations: Vec<_> = finding.places.iter().enumerate().map(location).collect();
    let (primary, related) = locations.split_at(locations.len().min(1));
    let kernel = if finding.kernel.is_empty() { String::new() } else { format!(" in kernel {}", finding.kernel) };
    json!({
        "ruleId": finding.kind.to_string(),
        "level": "error",
        "message": message(format!("{}{kernel}\n{}", finding.headline, finding.note).trim_end()),
        "locations": primary,
        "relatedLocations": related,
        "occurrenceCount": finding.count,
    })
}

fn location((id, place): (usize, &Place)) -> Value {
    let mut location = json!({ "id": id, "message": message(&place.label) });
    match &place.line {
        Some((file, line)) => {
            location["physicalLocation"] =
                json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": line } });
        }
        None => location["logicalLocations"] = json!([{ "name": place.otherwise }]),
    }
    location
}

/// In SARIF's plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

/// Review pages want paths from the top of the checkout, which is where a CI job runs.
fn uri(file: &str) -> String {
    let absolute = source::normalise(file);
    let path = source::relative(&absolute);
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.bytes().map(encode).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_names_stay_text() {
        assert_eq!(uri("/a b/x/../c#1.cu"), "file:///a%20b/c%231.cu");
        assert_eq!(message("k[0](1) {lambda}")["text"], "k\\[0\\](1) {{lambda}}");
    }
}
