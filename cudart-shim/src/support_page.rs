//! Keeps the lists in `docs/runtime-api.md` equal to the tables of exports. `UPDATE_DOCS=1 cargo test` rewrites them.

use crate::dispatch::ROWS;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/runtime-api.md");
const MARK: &str = "<!-- The rest is generated from cudart-shim/exports. -->\n";
const WIDTH: usize = 120;

fn lists() -> String {
    let mut page = String::new();
    for group in ROWS.chunk_by(|a, b| (a.driver, a.support) == (b.driver, b.support)) {
        let (status, reason) = group[0].support.split_once(": ").unwrap_or((group[0].support, ""));
        let mut names: Vec<_> = group.iter().map(|row| row.name).collect();
        names.dedup();
        let interface = if group[0].driver { "Driver" } else { "Runtime" };
        page += &format!("\n### {interface}: {status}{}{reason}\n", if reason.is_empty() { "" } else { ", as " });
        let mut column = WIDTH;
        for name in names {
            let wraps = column + name.len() + 3 > WIDTH;
            column = if wraps { 0 } else { column + 1 } + name.len() + 2;
            page += &format!("{}`{name}`", if wraps { '\n' } else { ' ' });
        }
        page.push('\n');
    }
    page
}

#[test]
fn the_page_lists_every_export() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let wanted = [page.split_once(MARK).unwrap().0, MARK, &lists()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/runtime-api.md is out of date; run this test with UPDATE_DOCS=1");
    }
}
