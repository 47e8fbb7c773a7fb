//! The words of SQL that a server wrote or has accepted, in whatever dialect and character set.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::mapping::TableName;

/// In this order: the opening of a comment that is executed, other comments, a string, quoted
/// names, a word, and any other mark.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r#"(?s-u)/\*M?!\d*|/\*.*?\*/|\*/|(?:--\s|#)[^\n]*|'(?:[^'\\]|\\.)*'|`(?:[^`]|``)*`|"(?:[^"]|"")*"|[\w$\x80-\xff]+|\S"#;
    Regex::new(forms).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    Quoted(String),
    Mark(u8),
}

impl Token {
    /// Whether it is one of `keywords`, which are parted by spaces.
    pub fn is(&self, keywords: &str) -> bool {
        matches!(self, Self::Word(word) if keywords.split(' ').any(|it| it.eq_ignore_ascii_case(word)))
    }

    pub fn identifier(&self) -> Option<&str> {
        match self {
            Self::Word(text) | Self::Quoted(text) => Some(text),
            Self::Mark(_) => None,
        }
    }
}

/// Leaves out comments and strings.
pub fn tokens(sql: &[u8]) -> Vec<Token> {
    let token = |text: &[u8]| match *text {
        [b'/', b'*', ..] | [b'*', b'/'] | [b'-', b'-', ..] | [b'#' | b'\'', ..] => None,
        [quote @ (b'`' | b'"'), ref inner @ .., _] => {
            let quote = char::from(quote).to_string();
            let name = String::from_utf8_lossy(inner).replace(&quote.repeat(2), &quote);
            Some(Token::Quoted(name))
        }
        [mark] if mark.is_ascii_punctuation() && !b"_$".contains(&mark) => Some(Token::Mark(mark)),
        _ => Some(Token::Word(String::from_utf8_lossy(text).into())),
    };
    (TOKEN.find_iter(sql).filter_map(|it| token(it.as_bytes()))).collect()
}

/// The `name` or `database.name` that `tokens` begin with.
pub fn name_at(tokens: &[Token], database: Option<&str>) -> Option<TableName> {
    let first = tokens.first()?.identifier()?;
    match &tokens[1..] {
        [Token::Mark(b'.'), second, ..] if second.identifier().is_some() => {
            Some(TableName::new(Some(first), second.identifier()?))
        }
        _ => Some(TableName::new(database, first)),
    }
}

/// All that could be the name of a table.
pub fn names(tokens: &[Token], database: Option<&str>) -> Vec<TableName> {
    let starts = (0..tokens.len()).filter(|&at| at == 0 || tokens[at - 1] != Token::Mark(b'.'));
    distinct(starts.filter_map(|at| name_at(&tokens[at..], database)))
}

/// All that could be the name of a function that is called.
pub fn calls(tokens: &[Token], database: Option<&str>) -> Vec<TableName> {
    let brackets = (1..tokens.len()).filter(|&at| tokens[at] == Token::Mark(b'('));
    distinct(brackets.filter_map(|at| {
        let is_qualified = at >= 3 && tokens[at - 2] == Token::Mark(b'.');
        name_at(&tokens[at - if is_qualified { 3 } else { 1 }..], database)
    }))
}

fn distinct(names: impl Iterator<Item = TableName>) -> Vec<TableName> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names.dedup();
    names
}
