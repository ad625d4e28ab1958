//! Writes the C header. cbindgen translates the declarations but sorts them by kind, so this puts them back in the
//! order of their sources: each file of `src/ffi` is a section, titled by its first line, in the order of the `mod`
//! lines. A `NAME.h` beside `NAME.rs` ends that section, for macros that Rust cannot express.

#[path = "../src/dtype/list.rs"]
mod list;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{fs, io};

const ROOT: &str = "src/ffi/mod.rs";
const CONVENTIONS: &str = include_str!("../src/ffi/conventions.h");
const CONVERTERS: [&str; 4] =
    ["convert_f32_to_f16", "convert_f16_to_f32", "convert_f32_to_bf16", "convert_bf16_to_f32"];
const DLPACK_STRUCTS: [&str; 2] = ["DLManagedTensorVersioned", "DLManagedTensor"];

/// A test holds the committed `include/dtypebuf.h` to this output.
pub fn write_header(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let mut sections = Sections { unwritten: translate()?, text: String::new() };
    sections.write("The four converters", CONVERTERS);
    sections.write_module(Path::new(ROOT))?;
    if let Some(name) = sections.unwritten.keys().next() {
        return Err(format!("no unindented line of src/ffi declares {name}").into());
    }
    let dlpack = DLPACK_STRUCTS.map(|name| format!("struct {name};\n")).concat();
    let header = format!(
        "{CONVENTIONS}\n#ifndef DTYPEBUF_H\n#define DTYPEBUF_H\n\n#include <stddef.h>\n#include <stdint.h>\n\n\
         /* Defined by <dlpack/dlpack.h>. */\n{dlpack}\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n\
         {}#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
        sections.text
    );
    Ok(fs::write(out_dir.join("dtypebuf.h"), header)?)
}

macro_rules! dtype_constants {
    ([] $(#[doc = $doc:literal] $variant:ident = $number:literal, $constant:ident, $kernels:tt, $($facts:expr),+;)+) => {
        concat!($("\n\n/** Dtype:", $doc, " */\n#define ", stringify!($constant), " ", $number),+)
    };
}

/// Each C declaration with its comment, by its name.
fn translate() -> Result<BTreeMap<String, String>, Box<dyn Error>> {
    let mut config = cbindgen::Config {
        language: cbindgen::Language::C,
        no_includes: true,
        usize_is_size_t: true,
        line_length: 120,
        tab_width: 4,
        ..Default::default()
    };
    config.export.rename.extend(DLPACK_STRUCTS.map(|name| (name.into(), format!("struct {name}"))));
    let mut bytes = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(ROOT).generate()?.write(&mut bytes);
    let text = String::from_utf8(bytes)?;
    let mut items: BTreeMap<String, String> =
        text.trim().split("\n\n").map(|item| (declared_name(item).into(), fold_comments(item))).collect();
    *items.entry("dtb_dtype".into()).or_default() += list::dtypes!(dtype_constants![]);
    Ok(items)
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// What an unindented line of Rust declares with one of these keywords.
fn name_after<'a>(keywords: &[&str], line: &'a str) -> Option<&'a str> {
    words(line).skip_while(|word| !keywords.contains(word)).nth(1).filter(|_| line.starts_with(char::is_alphabetic))
}

fn without_comments(item: &str) -> impl Iterator<Item = &str> {
    item.split("*/").filter_map(|piece| piece.split("/*").next())
}

fn declared_name(item: &str) -> &str {
    let code = without_comments(item).last().unwrap_or_default().trim();
    let name = match code.strip_prefix("#define") {
        Some(definition) => words(definition).next(),
        None => words(code.strip_suffix(");").and_then(|call| call.split('(').next()).unwrap_or(code)).next_back(),
    };
    name.unwrap_or_default()
}

/// cbindgen spends three lines on a comment of one.
fn fold_comments(item: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in item.lines() {
        match &mut lines[..] {
            [.., opening, text] if opening.trim() == "/**" && line.trim() == "*/" && text.len() <= 116 => {
                *opening += &format!("{} */", text.trim().trim_start_matches('*'));
                lines.pop();
            }
            _ => lines.push(line.replace("* # Safety", "* Safety:")),
        }
    }
    lines.join("\n")
}

struct Sections {
    unwritten: BTreeMap<String, String>,
    text: String,
}

impl Sections {
    fn write_module(&mut self, file: &Path) -> io::Result<()> {
        let source = fs::read_to_string(file)?;
        let title = source.lines().next().unwrap_or_default().trim_start_matches("//! ").trim_end_matches('.');
        self.write(title, source.lines().filter_map(|line| name_after(&["fn", "const", "type", "struct"], line)));
        if file.with_extension("h").exists() {
            self.text += &(fs::read_to_string(file.with_extension("h"))? + "\n");
        }
        for child in source.lines().filter_map(|line| name_after(&["mod"], line.strip_suffix(';')?)) {
            let (leaf, folder) = (file.with_file_name(format!("{child}.rs")), file.with_file_name(child));
            self.write_module(&if folder.is_dir() { folder.join("mod.rs") } else { leaf })?;
        }
        Ok(())
    }

    fn write<'a>(&mut self, title: &str, names: impl IntoIterator<Item = &'a str>) {
        let items: String = names.into_iter().map(|name| self.take(name)).collect();
        if !items.is_empty() {
            self.text += &format!("/* {:=<114} */\n\n{items}", format!("==== {title} "));
        }
    }

    /// A declaration, unless it has been written, after those of the types that it needs.
    fn take(&mut self, name: &str) -> String {
        let Some(item) = self.unwritten.remove(name) else { return String::new() };
        let needed: String = without_comments(&item).flat_map(words).map(|word| self.take(word)).collect();
        format!("{needed}{item}\n\n")
    }
}
