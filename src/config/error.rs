//! Errors in the config, worded for the person who wrote it. None repeats a setting's value,
//! other than a mapping's, since a password may have landed anywhere.

use std::collections::BTreeMap;
use std::path::Path;

/// One line for each mistake: `levee.toml:7: mysql.timeout: what is wrong, and the fix`
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ConfigError(pub Vec<String>);

pub struct Problem {
    /// In bytes from the start of the file.
    pub offset: Option<usize>,
    pub message: String,
}

impl Problem {
    /// The first error of each line. Uses only its message: its display quotes the line, password
    /// and all.
    pub fn of_syntax(text: &str, errors: &[toml::de::Error]) -> Vec<Self> {
        let mut by_line = BTreeMap::new();
        for error in errors {
            let offset = error.span().map(|span| span.start);
            let mut message = format!("not valid TOML: {}", error.message());
            let number = offset.map(|offset| lines_before(text, offset));
            let line = number.and_then(|number| text.lines().nth(number));
            if line.is_some_and(|it| it.contains(|c: char| c.is_whitespace() && !c.is_ascii())) {
                message += "; the line has a no-break or other special space, so retype its spaces";
            }
            by_line.entry(number).or_insert(Self { offset, message });
        }
        by_line.into_values().collect()
    }

    pub fn of_setting(path: &str, offset: Option<usize>, message: &str) -> Self {
        // The line tells which mapping it is better than its number does.
        let parts = path.split('.').filter(|it| it.parse::<usize>().is_err());
        let message = match &*parts.collect::<Vec<_>>().join(".") {
            "" => message.into(),
            setting => format!("{setting}: {message}"),
        };
        Self { offset, message }
    }

    pub fn in_file(self, path: &Path, text: &str) -> String {
        let line = |offset| format!(":{}", 1 + lines_before(text, offset));
        let line = self.offset.map(line).unwrap_or_default();
        format!("{}{line}: {}", path.display(), self.message)
    }
}

fn lines_before(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&b| b == b'\n').count()
}

/// Turns serde's message about the value at `path` into one with a hint and without the value.
pub fn reword(path: &str, message: &str) -> String {
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let choices: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let name = found.split('`').nth(1).unwrap_or_default();
    if found.starts_with("unknown field") {
        let hint = match closest(name, &choices) {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("the settings here are {}", choices.join(", ")),
        };
        format!("unknown setting {}; {hint}", name.escape_debug())
    } else if found.starts_with("unknown variant") {
        format!("write one of \"{}\"", choices.join("\", \""))
    } else if found.starts_with("missing field") {
        format!("the setting {name} is missing; add it to this section")
    } else if found.starts_with("invalid ") {
        wanted(path, expected)
    } else {
        message.into()
    }
}

fn wanted(path: &str, expected: &str) -> String {
    match expected {
        "a sequence" => format!("begin each one with [[{path}]], in double brackets"),
        "a boolean" => "write true or false, without quotes".into(),
        "a string" | "path string" => "write text in quotes".into(),
        "usize" | "i128" => "write a whole number, without quotes".into(),
        "a nonzero u16" => "write a whole number from 1 to 65535, without quotes".into(),
        _ if expected.contains("nonzero") => "write a whole number above 0, without quotes".into(),
        _ if expected.starts_with("struct") || expected == "a map" => {
            "this is a section, with its own settings inside".into()
        }
        _ => format!("expected {expected}"),
    }
}

/// The choice that `name` may be a misspelling of.
pub fn closest<'c>(name: &str, choices: &[&'c str]) -> Option<&'c str> {
    let name = name.to_lowercase();
    (choices.iter())
        .map(|choice| (strsim::jaro_winkler(&name, choice), *choice))
        .filter(|(likeness, choice)| *likeness > 0.8 || strsim::osa_distance(&name, choice) == 1)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, choice)| choice)
}
