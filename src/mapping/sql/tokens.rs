//! Where the parser and the server read SQL differently, and only the tokens can tell.

use sqlparser::dialect::MySqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

/// Reads tokens whose literals print again as they were written.
pub fn read(sql: &str) -> Result<Vec<TokenWithSpan>, TokenizerError> {
    let mut tokenizer = Tokenizer::new(&MySqlDialect {}, sql).with_unescape(false);
    let mut tokens = tokenizer.tokenize_with_location()?;
    for TokenWithSpan { token, span } in &mut tokens {
        // `0x10` would come back as `X'10'`, which MariaDB never takes for a number.
        if let Token::HexStringLiteral(digits) = token
            && span.end.column == span.start.column + 2 + digits.len() as u64
        {
            *token = Token::Number(format!("0x{digits}"), false);
        }
    }
    Ok(tokens)
}

fn bare(sql: &str) -> impl Iterator<Item = Token> {
    read(sql).into_iter().flatten().map(|it| it.token)
}

/// Each `:name` in `sql`, once.
pub fn parameter_names(sql: &str) -> Vec<String> {
    let mut names = Vec::new();
    for pair in bare(sql).collect::<Vec<_>>().windows(2) {
        if let [Token::Colon, Token::Word(word)] = pair
            && !names.contains(&word.value)
        {
            names.push(word.value.clone());
        }
    }
    names
}

/// Refuses SQL that would mean something else as the parser has `printed` it.
pub fn check_reprint(written: &str, printed: &str) -> Result<(), &'static str> {
    let versioned = |sql: &str| sql.matches("/*!").chain(sql.matches("/*M!")).count();
    let casts = |sql| {
        let is_cast = |it: &Token| matches!(it, Token::Word(word) if word.keyword == Keyword::CAST);
        bare(sql).filter(is_cast).count()
    };
    let strings = |sql| -> String {
        let content = |token| match token {
            Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => Some(text),
            _ => None,
        };
        bare(sql).filter_map(content).collect()
    };
    if versioned(written) != versioned(printed) {
        Err("write the SQL without /*! */ comments, whose meaning depends on the server")
    } else if casts(written) != casts(printed) {
        Err("write BINARY x as CAST(x AS BINARY); a key's bytes are compared exactly without it")
    } else if strings(written) != strings(printed) {
        Err("cannot keep a quoted string as it is; write each quote in it as \\'")
    } else {
        Ok(())
    }
}

/// Whether, outside any brackets, there is an operator that the server can bind more loosely than
/// AND. The parser binds some of them more tightly.
pub fn has_loose_operator(condition: &str) -> bool {
    let mut depth = 0;
    bare(condition).any(|token| {
        depth += i32::from(token == Token::LParen) - i32::from(token == Token::RParen);
        let is_loose = match token {
            Token::Word(word) => matches!(word.keyword, Keyword::OR | Keyword::XOR),
            other => other == Token::StringConcat,
        };
        is_loose && depth == 0
    })
}
