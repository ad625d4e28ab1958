//! Finding a dtype by any of its spellings.

use super::{DType, TABLE};
use crate::error::{Error, Quoted, Result, error};

/// What Python prints before a type's name. numpy is absent because its `int` and `float` are wider than ours.
const MODULE_PREFIXES: [&str; 2] = ["torch.", "ml_dtypes."];

impl DType {
    pub(crate) fn from_name(name: &[u8]) -> Result<Self> {
        let trimmed = name.trim_ascii();
        let without = |prefix: &&str| {
            let (head, rest) = trimmed.split_at_checked(prefix.len())?;
            head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
        };
        let bare = MODULE_PREFIXES.iter().find_map(without).unwrap_or(trimmed);
        let row = TABLE.iter().find(|row| {
            let names = [row.name, row.dtype.c_type_name()].map(|name| name.to_bytes());
            let mut spellings = names.into_iter().chain(row.aliases.split(',').map(str::as_bytes));
            spellings.any(|spelling| spelling.eq_ignore_ascii_case(bare))
        });
        row.map(|row| row.dtype).ok_or_else(|| {
            error!(InvalidArgument, "name is {}, which is not a dtype such as float32, bf16 or int8", Quoted(name))
        })
    }
}

impl std::str::FromStr for DType {
    type Err = Error;

    /// Takes the spellings of numpy, Rust, C, ND4J and safetensors, in any letter case.
    fn from_str(name: &str) -> Result<Self> {
        Self::from_name(name.as_bytes())
    }
}
