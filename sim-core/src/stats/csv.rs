//! Tables as CSV whose text stays text in a spreadsheet.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

/// One line of a table: a value for each column that it has.
pub type Row = IndexMap<String, Value>;

/// Spreads nested JSON over columns such as `l2.misses` and `grid.x`. Lists of records do not fit and are left out.
pub fn flatten(value: Value) -> Row {
    fn add(row: &mut Row, column: String, value: Value) {
        let within = |key: &str| if column.is_empty() { key.to_owned() } else { format!("{column}.{key}") };
        match value {
            Value::Object(fields) => fields.into_iter().for_each(|(key, field)| add(row, within(&key), field)),
            Value::Array(sizes) if matches!(&*column, "grid" | "block") => {
                ["x", "y", "z"].into_iter().zip(sizes).for_each(|(axis, size)| add(row, within(axis), size));
            }
            Value::Array(_) => {}
            leaf => drop(row.insert(column, leaf)),
        }
    }
    let mut row = Row::new();
    add(&mut row, String::new(), value);
    row
}

/// Writes a header and the rows. It reads them twice, first to find the columns that follow `leading`.
pub fn write<I: Iterator<Item = io::Result<Row>>>(
    out: &mut dyn Write,
    leading: &[&str],
    rows: impl Fn() -> I,
) -> io::Result<()> {
    let mut columns: IndexSet<String> = leading.iter().map(|&name| name.to_owned()).collect();
    for row in rows() {
        columns.extend(row?.into_keys());
    }
    writeln!(out, "{}", columns.iter().map(|name| text(name)).collect::<Vec<_>>().join(","))?;
    for row in rows() {
        let row = row?;
        let cell = |column| match row.get(column) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(string)) => text(string),
            Some(other) => other.to_string(),
        };
        writeln!(out, "{}", columns.iter().map(cell).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

/// An apostrophe keeps a spreadsheet from running a cell as a formula.
fn text(string: &str) -> String {
    let guard = if string.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if string.contains(['"', ',', ';', '\t', '\n', '\r']) {
        format!("\"{guard}{}\"", string.replace('"', "\"\""))
    } else {
        format!("{guard}{string}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nesting_becomes_columns_and_awkward_names_stay_text() {
        let rows = [json!({"name": "=k<\"a\", b>", "grid": [1, 2, 3]}), json!({"name": "@k", "l2": {"misses": -4}})];
        let mut out = Vec::new();
        write(&mut out, &[], || rows.iter().map(|row| Ok(flatten(row.clone())))).unwrap();
        let wanted = "name,grid.x,grid.y,grid.z,l2.misses\n\"'=k<\"\"a\"\", b>\",1,2,3,\n'@k,,,,-4\n";
        assert_eq!(String::from_utf8(out).unwrap(), wanted);
    }
}
