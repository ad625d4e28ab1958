//! JSON files as Python saves them, with its bare `NaN` and `Infinity`.
//!
//! A value stays text until it is asked for. So what the command does not change is written as it was, and a large
//! config takes no more memory than its file.

use crate::input_file::{Access, InputFile};
use anyhow::{Context, Result, anyhow, ensure};
use jiter::{Jiter, Peek};
use std::path::Path;
use std::{fmt, iter};

/// safetensors' own limit on a header, which also serves for an index.
pub const MAX_JSON_BYTES: u64 = 100_000_000;
const CHECKED: &str = "a document is checked when it is read";

/// The text of a valid JSON object.
pub struct Document(String);

/// The text of a value in a document.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

fn parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

impl Document {
    pub fn read(path: &Path, max_bytes: u64) -> Result<(Self, Access)> {
        let file = InputFile::open(path)?;
        let (size, mut bytes) = (file.size(), Vec::new());
        ensure!(size <= max_bytes, "{path:?} has {size} bytes, and the limit is {max_bytes}");
        file.read(0, size as usize, &mut bytes)?;
        file.check_unchanged()?;
        let text = String::from_utf8(bytes).with_context(|| format!("{path:?} is not UTF-8 text"))?;
        let document = Self::new(text).with_context(|| format!("{path:?} is not the JSON that it should be"))?;
        Ok((document, file.access()))
    }

    pub fn new(text: String) -> Result<Self> {
        let mut parser = parser(text.trim_start_matches('\u{feff}'));
        parser.next_skip().and_then(|()| parser.finish()).map_err(|error| anyhow!(error.description(&parser)))?;
        let document = Self(text);
        ensure!(document.root().is_object(), "it is not an object");
        Ok(document)
    }

    pub fn root(&self) -> Json<'_> {
        Json(self.0.trim_start_matches('\u{feff}').trim())
    }
}

impl<'a> Json<'a> {
    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    /// Whether it is `null`, `{}` or `[]`, as writers leave the settings that are not in use.
    pub fn is_blank(self) -> bool {
        self.0 == "null" || (self.0.starts_with(['{', '[']) && self.0[1..].trim_start().len() == 1)
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn string(self) -> Option<String> {
        parser(self.0).next_str().ok().map(String::from)
    }

    /// The members of an object, or the elements of an array with empty keys. Other values have none.
    pub fn members(self) -> impl Iterator<Item = (String, Self)> {
        let mut parser = parser(self.0);
        iter::from_fn(move || {
            let unnamed = |element: Option<Peek>| element.map(|_| "");
            let key = match (self.0.as_bytes()[0], parser.current_index()) {
                (b'{', 0) => parser.next_object(),
                (b'{', _) => parser.next_key(),
                (b'[', 0) => parser.next_array().map(unnamed),
                (b'[', _) => parser.array_step().map(unnamed),
                _ => return None,
            };
            let (key, start) = (key.expect(CHECKED)?.to_owned(), parser.current_index());
            parser.next_skip().expect(CHECKED);
            Some((key, Json(self.0[start..parser.current_index()].trim_start())))
        })
        .fuse()
    }

    /// A member that is not blank. Of two with one key, the last counts.
    pub fn get(self, wanted: &str) -> Option<Self> {
        let (_, value) = self.members().filter(|(key, _)| key == wanted).last()?;
        (!value.is_blank()).then_some(value)
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}
