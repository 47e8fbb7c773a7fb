//! Users' bytes as text that can't disturb a terminal or a page.

/// What does not print, and bytes that are not UTF-8, become escapes.
pub fn readable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\'' | '\\' => text.push(character),
                '\0'..='\x7f' => text.extend((character as u8).escape_ascii().map(char::from)),
                _ => text.extend(character.escape_debug()),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Like [`readable`], but backslashes are doubled, so that no two keys look alike.
pub fn readable_key(key: &[u8]) -> String {
    Vec::from_iter(key.split(|&byte| byte == b'\\').map(readable)).join(r"\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_prints_stays() {
        let key = ["é\"\\x:".as_bytes(), b"\xff\n\x1b", "\u{202e}".as_bytes()].concat();
        assert_eq!(readable(&key), r#"é"\x:\xff\n\x1b\u{202e}"#);
        assert_eq!(readable_key(&key), r#"é"\\x:\xff\n\x1b\u{202e}"#);
    }
}
