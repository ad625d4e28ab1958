//! Escaping what a terminal would act on, since a tensor's name may hold anything.

use serde::Serialize;
use serde_json::ser::Formatter;
use std::io::{self, Write};

fn is_printable(character: char) -> bool {
    character.escape_debug().len() == 1 || matches!(character, '"' | '\'' | '\\')
}

/// One line of text, with Rust's escapes for control and formatting characters. A long one loses its middle.
pub fn text(text: &str) -> String {
    const KEPT_AT_EACH_END: usize = 600;
    let head_end = text.floor_char_boundary(KEPT_AT_EACH_END);
    let tail_start = text.ceil_char_boundary(text.len().saturating_sub(KEPT_AT_EACH_END)).max(head_end);
    let gap = if head_end < tail_start { "..." } else { "" };
    let mut result = String::new();
    for character in [&text[..head_end], gap, &text[tail_start..]].into_iter().flat_map(str::chars) {
        if is_printable(character) { result.push(character) } else { result.extend(character.escape_debug()) }
    }
    result
}

/// One line of JSON, with escapes also for those that JSON allows bare.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, PrintableJson))?;
    writeln!(out)
}

struct PrintableJson;

impl Formatter for PrintableJson {
    fn write_string_fragment<Out: Write + ?Sized>(&mut self, out: &mut Out, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match is_printable(character) {
            true => write!(out, "{character}"),
            false => character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}")),
        })
    }
}
