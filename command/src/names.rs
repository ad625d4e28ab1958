//! What the dotted name of a tensor or module says.

/// A name's module and its last part.
pub fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

/// `None` unless the tensor is a module's `weight`.
pub fn module_of(name: &str) -> Option<&str> {
    name.strip_suffix(".weight")
}

pub fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is in one of the model's numbered blocks.
pub fn is_in_block(name: &str) -> bool {
    name.split('.').any(is_number)
}

/// `a.mlp`, for `a.mlp.experts.3.up_proj`. `None` unless it is part of one numbered expert.
pub fn owner_of_expert(name: &str) -> Option<&str> {
    let (owner, rest) = name.split_once(".experts.")?;
    rest.split('.').next().is_some_and(is_number).then_some(owner)
}

/// What a scale that is not for weights belongs to.
pub enum Activation {
    Layer,
    Cache,
}

/// `None` unless the name is that of a scale or zero point for activations.
pub fn scaled_activation(name: &str) -> Option<Activation> {
    let part = split_name(name).1;
    if matches!(part, "qscale_act" | "input_scale_ub") || part.ends_with("_activation_scale") {
        return Some(Activation::Layer);
    }
    match part.split_once('_')? {
        ("input" | "output" | "activation", "scale" | "global_scale" | "zero_point") => Some(Activation::Layer),
        ("q" | "k" | "v" | "kv", "scale" | "global_scale" | "zero_point") => Some(Activation::Cache),
        _ => None,
    }
}
