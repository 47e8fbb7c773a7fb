//! Key patterns such as `user:{<login>}:bio`.

use std::ops::Range;

use memchr::memmem;
use smallvec::SmallVec;

use super::RESERVED_PREFIX;

/// Where each parameter lies in a key, in the pattern's order.
pub type Captures = SmallVec<[Range<usize>; 2]>;

#[derive(Debug)]
pub struct Pattern {
    /// The text before each parameter, then the text after the last.
    literals: Vec<String>,
    names: Vec<String>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("the pattern is empty; write one like \"product:<id>\"".into());
        }
        if text.starts_with(RESERVED_PREFIX) {
            return Err(format!(
                "keys that begin with {RESERVED_PREFIX} are Levee's own; choose another prefix"
            ));
        }
        let (mut literals, mut names) = (Vec::new(), Vec::<String>::new());
        let (mut literal, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('<') {
            literal.push_str(before);
            if let Some(after) = after.strip_prefix('<') {
                literal.push('<');
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('>')
                .filter(|(name, _)| is_name(name))
                .ok_or(
                    "write a parameter as <name>, with letters, digits and _ and no digit first; \
                     write << for a plain <",
                )?;
            if names.iter().any(|earlier| earlier == name) {
                return Err(format!("<{name}> appears twice; rename one"));
            }
            if literal.is_empty() && !names.is_empty() {
                return Err(format!("put a separator, such as :, before <{name}>"));
            }
            literals.push(std::mem::take(&mut literal));
            names.push(name.into());
            rest = after;
        }
        literals.push(literal + rest);
        Ok(Self { literals, names })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What every matching key begins with.
    pub fn prefix(&self) -> &[u8] {
        self.literals[0].as_bytes()
    }

    /// Of two patterns that match a key, the one with more fixed text is tried first.
    pub fn specificity(&self) -> usize {
        self.literals.iter().map(String::len).sum()
    }

    /// The key that has these parameters.
    pub fn fill<V: AsRef<[u8]>>(&self, values: &[V]) -> Vec<u8> {
        let lengths = values.iter().map(|value| value.as_ref().len());
        let mut key = Vec::with_capacity(self.specificity() + lengths.sum::<usize>());
        key.extend_from_slice(self.prefix());
        for (value, literal) in values.iter().zip(&self.literals[1..]) {
            key.extend_from_slice(value.as_ref());
            key.extend_from_slice(literal.as_bytes());
        }
        key
    }

    /// Each parameter runs up to the first occurrence of the literal that follows it.
    pub fn captures(&self, key: &[u8]) -> Option<Captures> {
        let mut at = key.len() - key.strip_prefix(self.prefix())?.len();
        let mut captures = Captures::new();
        for literal in &self.literals[1..] {
            let end = match literal.as_bytes() {
                [] => key.len(),
                literal => at + memmem::find(&key[at..], literal)?,
            };
            captures.push(at..end);
            at = end + literal.len();
        }
        (at == key.len()).then_some(captures)
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captures<'k>(pattern: &str, key: &'k str) -> Option<Vec<&'k str>> {
        let found = Pattern::parse(pattern).unwrap().captures(key.as_bytes())?;
        Some(found.into_iter().map(|range| &key[range]).collect())
    }

    #[test]
    fn a_parameter_runs_up_to_the_next_literal() {
        assert_eq!(captures("p:<id>", "p:1:x").unwrap(), ["1:x"]);
        assert_eq!(captures("p:<id>", "p:").unwrap(), [""]);
        assert_eq!(captures("u:{<a>}:bio", "u:{ann}:bio").unwrap(), ["ann"]);
        assert_eq!(captures("<a>:<b>", "x:y:z").unwrap(), ["x", "y:z"]);
        assert_eq!(captures("a<<<b>>", "a<1>").unwrap(), ["1"]);
        assert_eq!(captures("total", "total").unwrap(), [""; 0]);
        assert_eq!(captures("total", "totals"), None);
        assert_eq!(captures("u:<a>:bio", "u:x:bio:bio"), None);
        assert_eq!(captures("u:<a>:bio", "u:x"), None);
    }

    #[test]
    fn refuses_what_cannot_be_matched() {
        for text in [
            "",
            "a:<id",
            "a:<>",
            "a:<1>",
            "<a><b>",
            "<a>:<a>",
            "__levee:<a>",
        ] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }
}
