//! Undoes what happens to a ticket, code or key on its way through chats, editors, keyboards and settings files.

/// The text with each character as its writer meant it. Invisible characters are gone, and full-width ones are ASCII.
/// Every dash is `-`. Every quote and all white space is a space, and so are the escapes `\n`, `\r` and `\t`.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    let mut letters = text.chars().map(narrow).peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => {
                letters.next_if(|next| matches!(next, 'n' | 'r' | 't'));
                cleaned.push(' ');
            }
            // The soft hyphen, the marks of zero width and of direction, and the byte order mark.
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' => {}
            // The last two are what the dash key of a Japanese keyboard types.
            '\u{2010}'..='\u{2015}' | '\u{2212}' | 'ー' | 'ｰ' => cleaned.push('-'),
            '"' | '\'' | '`' | '´' | '\u{2018}'..='\u{201f}' | '«' | '»' | '‹' | '›' | '「' | '」' => {
                cleaned.push(' ')
            }
            _ if letter.is_whitespace() => cleaned.push(' '),
            _ => cleaned.push(letter),
        }
    }
    cleaned
}

/// East Asian keyboards type the full-width forms of ASCII.
fn narrow(letter: char) -> char {
    match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(letter) - 0xfee0) as u8),
        _ => letter,
    }
}
