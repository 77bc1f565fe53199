//! The keys of the configuration, as read from its structs. Checks and the reference page both start here.

use std::fmt::Write;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Config;
use crate::policy::{self, About, Parameter};

/// One setting, such as `l2.size`.
pub(super) struct Key {
    pub name: String,
    schema: Value,
}

impl Key {
    /// The inclusive bounds of a number.
    pub fn range(&self) -> Option<(f64, f64)> {
        Some((self.schema["minimum"].as_f64()?, self.schema["maximum"].as_f64()?))
    }

    fn values(&self) -> String {
        let choices = self.schema["oneOf"].as_array().into_iter().flatten().map(|choice| {
            format!("`{}`: {}", choice["const"].as_str().unwrap_or_default(), description(choice).trim_end_matches('.'))
        });
        let choices = choices.collect::<Vec<_>>().join("; ");
        match (self.range(), self.schema["type"].as_str()) {
            _ if !choices.is_empty() => choices,
            (Some((low, high)), _) => format!("{low} to {high}"),
            (_, Some("boolean")) => "true or false".into(),
            (_, Some("array")) => "list".into(),
            (_, Some("object")) => "cost".into(),
            (_, Some("number")) => "number".into(),
            _ => self.schema["format"].as_str().unwrap_or("text").into(),
        }
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// The JSON Schema of a complete configuration.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Config>().into()
}

fn collect(name: String, mut schema: Value, keys: &mut Vec<Key>) {
    match schema.get_mut("properties").map(Value::take) {
        Some(Value::Object(fields)) => {
            for (field, inner) in fields {
                collect(if name.is_empty() { field } else { format!("{name}.{field}") }, inner, keys);
            }
        }
        _ => keys.push(Key { name, schema }),
    }
}

pub(super) fn keys() -> &'static [Key] {
    static KEYS: std::sync::LazyLock<Vec<Key>> = std::sync::LazyLock::new(|| {
        let mut keys = Vec::new();
        collect(String::new(), json_schema(), &mut keys);
        keys
    });
    &KEYS
}

/// Every key with its meaning and its values, as Markdown tables.
pub fn reference() -> String {
    let mut page = String::new();
    let Value::Object(sections) = json_schema()["properties"].take() else { return page };
    for (section, schema) in sections.into_iter().filter(|(_, schema)| schema.get("properties").is_some()) {
        let _ = writeln!(
            page,
            "\n### `[{section}]`\n\n{}\n\n| Key | Meaning | Values |\n|---|---|---|",
            description(&schema)
        );
        let mut keys = Vec::new();
        let classes = schema["properties"].clone();
        collect(String::new(), schema, &mut keys);
        for mut key in keys {
            // A class of operations gets one row, not one for each part of its cost.
            if section == "ops" {
                let Some(class) = key.name.strip_suffix(".unit") else { continue };
                key = Key { schema: classes[class].clone(), name: class.into() };
            }
            let _ = writeln!(page, "| `{}` | {} | {} |", key.name, description(&key.schema), key.values());
        }
    }
    page + &policies()
}

fn policies() -> String {
    let mut table = "\n### Policies\n\n| Key | Policy | Chooses | Parameters |\n|---|---|---|---|\n".to_owned();
    for choice in policy::choices() {
        for About { name, summary, parameters } in choice.options {
            let describe = |Parameter { name: parameter, summary, default, range }: &Parameter| {
                format!(
                    "`policies.{name}.{parameter}`: {summary} {} to {}, {default} by default.",
                    range.start(),
                    range.end()
                )
            };
            let parameters: Vec<_> = parameters.iter().map(describe).collect();
            let _ = writeln!(table, "| `{}` | `{name}` | {summary} | {} |", choice.key, parameters.join(" "));
        }
    }
    table
}
