//! Telling a loader which layers are not quantised. It expects scales for every linear layer that `ignore` does not match.

use crate::model::could_be_codes;
use crate::names::{is_in_block, module_of, split_name};
use crate::weights::Weights;
use std::collections::{BTreeSet, HashSet};
use std::iter;

/// Every module with no number in its name. That covers heads that are tied or added later, and so are not in the file.
const OUTSIDE_BLOCKS: &str = r"re:(?!(.*\.)?[0-9]+(\.|$)).*";
/// Engines have their own names for experts, whether a checkpoint has them stacked or one by one.
const EXPERTS: &str = r"re:.*\.experts(\..*)?$";

/// `c`, `b.c` and `a.b.c`, for `a.b.c`. Their number is bounded, so that the time is linear in the length of a name.
fn endings(module: &str) -> impl Iterator<Item = &str> {
    module.rmatch_indices('.').map(|(dot, _)| &module[dot + 1..]).chain([module]).take(12)
}

pub fn ignore_list(quantized: &[&Weights], kept: &[&Weights]) -> Vec<String> {
    let is_of_experts = |weights: &&Weights| weights.name.contains(".experts.");
    let keeps_experts = !quantized.iter().any(is_of_experts);
    // Loaders add and drop prefixes, so a module in a block is also listed by its shortest distinct ending.
    let taken: HashSet<_> = quantized.iter().filter_map(|each| module_of(each.name)).flat_map(endings).collect();
    let (mut names, mut patterns) = (BTreeSet::from(["lm_head"]), BTreeSet::new());
    for weights in kept {
        let (module, part) = split_name(weights.name);
        let is_covered = keeps_experts && is_of_experts(weights);
        // A reader must be told that such a tensor lacks no scales.
        let is_like_codes = !weights.is_quantized() && could_be_codes(weights.stored.dtype, weights.shape().len());
        // A loader would take these for a pattern and a class.
        let is_listable = !module.is_empty() && !module.starts_with("re:") && !matches!(module, "Linear" | "Module");
        if is_listable && (is_like_codes || (part == "weight" && !is_covered)) {
            names.insert(module);
        }
        if part == "weight" && weights.shape().len() == 2 && is_in_block(module) && !is_covered {
            patterns.insert(pattern_for(module, endings(module).find(|ending| !taken.contains(ending))));
        }
    }
    let general = iter::once(OUTSIDE_BLOCKS).chain(keeps_experts.then_some(EXPERTS));
    names.into_iter().chain(general).map(String::from).chain(patterns).collect()
}

/// A Python regular expression for modules with that ending, or else for the module alone.
fn pattern_for(module: &str, ending: Option<&str>) -> String {
    let escaped = |text: &str| -> String {
        let backslash = |character: char| (character.is_ascii_punctuation() && character != '_').then_some('\\');
        text.chars().flat_map(|character| backslash(character).into_iter().chain(iter::once(character))).collect()
    };
    // transformers loads a multimodal model's `language_model.model` as `language_model`.
    match (module.strip_prefix("language_model.model."), ending) {
        (Some(rest), _) if ending.is_none_or(|ending| ending.len() > rest.len()) => {
            format!(r"re:(.*\.)?language_model(\.model)?\.{}$", escaped(rest))
        }
        (_, Some(ending)) => format!(r"re:(.*\.)?{}$", escaped(ending)),
        (_, None) => format!("re:{}$", escaped(module)),
    }
}
