//! What is known of each architecture, from the table that `tests/python/command/architectures.py` writes.

use crate::config::Config;
use crate::names::is_number;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;

const TABLE: &str = include_str!("architectures.txt");

/// A line of the table: a name, and then fields such as `wide=norm,bias`.
#[derive(Clone, Copy)]
struct Row(&'static str);

impl Row {
    fn name(self) -> &'static str {
        self.0.split(' ').next().unwrap_or_default()
    }

    fn field(self, key: &str) -> Option<&'static str> {
        self.0.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    fn list(self, key: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.field(key).into_iter().flat_map(|list| list.split(',')).filter(|word| !word.is_empty())
    }

    fn has(self, key: &str, word: &str) -> bool {
        self.list(key).any(|listed| listed == word)
    }
}

/// What the table says of a model and its parts. It says nothing of a model with no config.
#[derive(Default)]
pub struct Architecture {
    rows: Vec<Row>,
    kept: Vec<&'static str>,
    wide: Vec<&'static str>,
    wide_in_f16: Vec<&'static str>,
}

/// What becomes of the experts that have tensors of their own.
#[derive(Clone, Copy)]
pub struct Experts {
    pub are_any_quantized: bool,
    pub are_any_kept: bool,
}

impl Architecture {
    pub fn of(config: Option<&Config>) -> Self {
        let names: BTreeSet<_> = config.into_iter().flat_map(Config::architectures).collect();
        let rows = TABLE.lines().filter(|line| !line.starts_with('#')).map(Row);
        let rows: Vec<_> = rows.filter(|row| names.contains(row.name())).collect();
        let all = |key| rows.iter().flat_map(|row| row.list(key)).collect();
        Self { kept: all("keep"), wide: all("wide"), wide_in_f16: all("wide-in-f16"), rows }
    }

    /// Whether an engine takes no scales for the module. An entry is the ending of a name, with `*` for a number.
    pub fn keeps(&self, module: &str) -> bool {
        self.kept.iter().any(|ending| {
            let mut parts = module.rsplit('.');
            ending
                .rsplit('.')
                .all(|wanted| parts.next().is_some_and(|part| part == wanted || (wanted == "*" && is_number(part))))
        })
    }

    /// The sets of layers that an engine multiplies by as one matrix, in its order.
    pub fn fused_sets(&self) -> impl Iterator<Item = &'static str> {
        self.rows.iter().flat_map(|row| row.list("fused"))
    }

    /// Whether the loader holds a tensor in f32 in a model of any type.
    pub fn is_wide(&self, name: &str) -> bool {
        self.wide.iter().any(|pattern| name.contains(pattern))
    }

    /// Whether it does so only in a model of f16.
    pub fn is_wide_in_f16(&self, name: &str) -> bool {
        self.wide_in_f16.iter().any(|pattern| name.contains(pattern))
    }

    /// The rows of the model, and of those parts that were not checked with it. Fails if any is not verified.
    fn verified_rows(&self, config: &Config) -> Result<Vec<Row>> {
        if let Some(class) = config.remote_class() {
            bail!("the model has remote code, {class} in its auto_map, whose layers cannot be known");
        }
        let model_type = config.model_type().with_context(|| {
            format!("{:?} has no model_type, and only transformers' architectures are verified", config.path)
        })?;
        let verified = |name: &str| {
            let row = self.rows.iter().copied().find(|row| row.name() == name);
            match row.map(|row| (row, row.field("fails"))) {
                Some((row, None)) if row.field("formats").is_some() => Ok(row),
                Some((_, Some(cause))) => {
                    bail!("the architecture {name:?} is not verified: {}", cause.replace('-', " "))
                }
                _ => bail!("the architecture {name:?} is not among those that are verified"),
            }
        };
        let model = verified(&model_type)?;
        let parts = BTreeSet::from_iter(config.architectures()).into_iter().filter(|part| !model.has("parts", part));
        parts.map(|part| verified(&part)).collect()
    }

    /// Fails unless quantised models of this architecture were seen to load.
    pub fn check(&self, config: &Config) -> Result<()> {
        self.verified_rows(config).map(drop)
    }

    /// Fails unless they were seen to load in this format, and with their experts treated in this way.
    pub fn check_format(&self, config: &Config, format: &str, experts: Experts) -> Result<()> {
        let rows = self.verified_rows(config)?;
        let checks = [
            (experts.are_any_quantized, "experts", "quantised experts"),
            (experts.are_any_kept, "kept-experts", "experts that are kept"),
            (true, "formats", "layers"),
        ];
        for (_, key, what) in checks.into_iter().filter(|(applies, ..)| *applies) {
            let mut rows = rows.iter().filter(|row| row.field(key).is_some()).peekable();
            ensure!(rows.peek().is_some(), "this architecture is not verified with {what}");
            if let Some(row) = rows.find(|row| !row.has(key, format)) {
                let (name, formats) = (row.name(), row.list(key).collect::<Vec<_>>().join(", "));
                let note = if row.has("vllm", format) && key == "experts" { ", though vLLM does" } else { "" };
                ensure!(!formats.is_empty(), "transformers loads a {name:?} model's {what} in no format{note}");
                bail!("transformers loads a {name:?} model's {what} in {formats}, but not in {format}{note}");
            }
        }
        match rows.iter().find(|row| row.field("vllm").is_some() && !row.has("vllm", format)) {
            Some(row) => bail!("vLLM loads a {:?} model, but not in {format}", row.name()),
            None => Ok(()),
        }
    }
}
