//! Splits a script's line into words, and fills in their placeholders.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use regex::bytes::{Captures, Regex};

pub type Word = Vec<u8>;

/// Spaces separate words. Double quotes allow escapes; single quotes keep every byte.
pub fn split(line: &str) -> Result<Vec<Word>> {
    let mut bytes = line.bytes();
    let mut words = Vec::new();
    while let Some(first) = bytes.next() {
        match first {
            b' ' => {}
            b'"' | b'\'' => words.push(quoted(&mut bytes, first)?),
            _ => {
                let rest = bytes.by_ref().take_while(|&byte| byte != b' ');
                words.push([first].into_iter().chain(rest).collect());
            }
        }
    }
    Ok(words)
}

fn quoted(bytes: &mut impl Iterator<Item = u8>, quote: u8) -> Result<Word> {
    let mut next = || bytes.next().context("a quote is never closed");
    let mut word = Word::new();
    loop {
        word.push(match next()? {
            byte if byte == quote => return Ok(word),
            b'\\' if quote == b'"' => match next()? {
                b'r' => b'\r',
                b'n' => b'\n',
                b'x' => u8::from_str_radix(str::from_utf8(&[next()?, next()?])?, 16)?,
                byte @ (b'"' | b'\\') => byte,
                byte => bail!("unknown escape \\{}", byte.escape_ascii()),
            },
            byte => byte,
        });
    }
}

pub fn text(word: &[u8]) -> String {
    String::from_utf8_lossy(word).into()
}

/// Whether `reply` is `pattern`, in which `...` stands for any bytes, and a final line end.
pub fn is_like(reply: &[u8], pattern: &[u8]) -> bool {
    let escaped = regex::escape(&text(pattern)).replace(r"\.\.\.", ".*");
    let regex = Regex::new(&format!(r"(?s-u)\A{escaped}\r\n\z"));
    regex.is_ok_and(|regex| regex.is_match(reply))
}

/// The values of `${name}`.
#[derive(Clone)]
pub struct Variables {
    values: HashMap<Word, Word>,
    reference: Regex,
}

impl Variables {
    pub fn new() -> Self {
        /// Takes several reads from a socket.
        const LARGE: usize = 300_000;
        let mut variables = Self {
            values: HashMap::new(),
            reference: Regex::new(r"\$\{([a-z_]+)\}").unwrap(),
        };
        variables.set("binary", Word::from_iter(0..=u8::MAX));
        variables.set("large", Word::from_iter((0..=250).cycle().take(LARGE)));
        variables
    }

    pub fn set(&mut self, name: &str, value: impl Into<Word>) {
        self.values.insert(name.into(), value.into());
    }

    /// `@name` is a key in the case's usual slot, and `@{tag}name` one in the slot of `tag`.
    pub fn expand(&self, word: &[u8]) -> Word {
        let word = match word {
            [b'@', name @ ..] if name.starts_with(b"{") => &[b"${prefix}:", name].concat(),
            [b'@', name @ ..] => &[b"${prefix}:{t}", name].concat(),
            _ => word,
        };
        let value = |found: &Captures| {
            let value = self.values.get(&found[1]);
            value.unwrap_or_else(|| panic!("{} has no value", text(&found[0])))
        };
        self.reference.replace_all(word, value).into()
    }
}

#[test]
fn words_are_unquoted_and_expanded() {
    let mut variables = Variables::new();
    variables.set("prefix", "p");
    let words = split(r#"SET  @k "@{a}\x00\r\n" '"\n' "" ${prefix}*"#).unwrap();
    let words = Vec::from_iter(words.iter().map(|word| text(&variables.expand(word))));
    assert_eq!(words, ["SET", "p:{t}k", "p:{a}\0\r\n", r#""\n"#, "", "p*"]);
    assert!(split("GET \"open").is_err());
}

#[test]
fn a_pattern_covers_the_whole_reply() {
    assert!(is_like(b"*1\r\n$1\r\n\xff\r\n", b"*1\r\n..."));
    assert!(is_like(b":1\r\n", b":1"));
    assert!(!is_like(b":10\r\n", b":1"));
    assert!(!is_like(b"+-ERR x\r\n", b"-ERR ..."));
}
