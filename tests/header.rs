//! The committed header is the one that the build generates, and the API reference is that header as Markdown.

use std::path::Path;
use std::{env, fs};

const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/dtypebuf.h"));

fn assert_current(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, generated).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap().lines().eq(generated.lines());
    assert!(is_current, "{file} is stale; run: UPDATE_HEADER=1 cargo test --test header");
}

#[test]
fn the_committed_header_is_current() {
    assert_current("include/dtypebuf.h", HEADER);
}

#[test]
fn the_committed_reference_is_current() {
    let (preamble, body) = HEADER.rsplit_once("#ifdef __cplusplus").unwrap().0.split_once("/* ==== ").unwrap();
    let conventions = prose(preamble.split_once("*/").unwrap().0);
    let (mut contents, mut sections) = (String::new(), String::new());
    for section in body.split("/* ==== ") {
        let (banner, items) = section.split_once('\n').unwrap();
        let title = banner.trim_end_matches([' ', '=', '*', '/']);
        let anchor = title.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !"- _".contains(c), "");
        contents += &format!("- [{title}](#{})\n", anchor.replace(' ', "-"));
        sections += &format!("\n## {title}\n{}", entries(items));
    }
    let page = format!(
        "# C reference\n\nEverything in [`dtypebuf.h`](../include/dtypebuf.h), from which \
         `UPDATE_HEADER=1 cargo test --test header` writes this page.\n\n{contents}\n## Conventions\n\n{}\n{sections}",
        conventions.split_once("\n\n").unwrap().1
    );
    assert_current("docs/reference.md", &page);
}

/// A run of constants is one table. Anything else has a heading, its code and its comment.
fn entries(items: &str) -> String {
    let (mut text, mut is_in_table) = (String::new(), false);
    for item in items.trim().split("\n\n") {
        let (comment, code) = item.split_once("*/\n").unwrap_or(("", item));
        let (comment, definition) = (prose(comment), code.strip_prefix("#define "));
        let constant = definition.and_then(|rest| rest.split_once(' ')).filter(|pair| pair.1.parse::<i64>().is_ok());
        if let Some((name, value)) = constant {
            text += if is_in_table { "" } else { "\n| Constant | Value | Meaning |\n|---|--:|---|\n" };
            text += &format!("| `{name}` | {value} | {} |\n", comment.replace('\n', " ").replace('|', "\\|"));
        } else {
            text += &format!("\n### `{}`\n\n```h\n{code}\n```\n\n{comment}\n", declared_name(code));
        }
        is_in_table = constant.is_some();
    }
    text
}

fn declared_name(code: &str) -> &str {
    let through_name = match code.split_once(' ').unwrap() {
        ("#define", rest) => rest.split([' ', '(']).next(),
        ("typedef", rest) => rest.strip_suffix(';'),
        (_, rest) => rest.split('(').next(),
    };
    through_name.unwrap().rsplit([' ', '*']).next().unwrap()
}

/// A comment as Markdown. Outside backquotes, C's stars and brackets would be markup.
fn prose(comment: &str) -> String {
    let bare = comment.lines().map(|line| line.trim().trim_start_matches(['/', '*']));
    let text = bare.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n");
    let escape = |plain: &str| plain.replace('*', "\\*").replace('<', "\\<");
    let pieces =
        text.trim().split('`').enumerate().map(|(i, piece)| if i % 2 == 0 { escape(piece) } else { piece.into() });
    pieces.collect::<Vec<_>>().join("`")
}
