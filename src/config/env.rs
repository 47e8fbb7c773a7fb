//! `${NAME}` in a string.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The colon stays, so that one variable can hold `user:password`. Later colons do no harm.
const URL_SPECIALS: &AsciiSet = &NON_ALPHANUMERIC.remove(b':');

/// Replaces each `${NAME}` by its value, and `$${` by `${`. Values are not expanded again.
pub fn expand(
    text: &str,
    is_url: bool,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<String, String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            out.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (name, after) = after
            .split_once('}')
            .filter(|(name, _)| is_name(name))
            .ok_or("write a variable as ${NAME}, or $${ for a plain ${")?;
        let value = env(name).ok_or_else(|| {
            format!("the environment variable {name} is not set; set it, or write $${{ for ${{")
        })?;
        out.push_str(before);
        let is_login = out.contains("://") && after.contains('@');
        let is_option = out.contains('?') && out.ends_with('=');
        if is_url && (is_login || is_option) {
            out.extend(utf8_percent_encode(&value, URL_SPECIALS));
        } else {
            out.push_str(&value);
        }
        rest = after;
    }
    Ok(out + rest)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
