//! Judging whether a tensor has lost too much for its model to work.

use crate::arguments::Options;
use crate::format::Float;
use dtypebuf::Loss;

/// The share of its norm that a tensor may lose. Quantising to 4 bits loses about half of this.
pub const MAX_RELATIVE_ERROR: f64 = 0.25;

/// The 2-norm of the errors over that of the values.
pub fn relative_error(loss: &Loss) -> f64 {
    let squared = loss.sum_squared_error / loss.sum_squared_source;
    match squared.is_finite() {
        true => squared.sqrt(),
        // The squares of such f64 values have vanished or overflowed, and any narrower type loses all of them.
        false if loss.zeroed > 0 || loss.sum_squared_error.is_infinite() => 1.0,
        false => 0.0,
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn lost_norm(loss: &Loss) -> Option<String> {
    let error = relative_error(loss);
    (error > MAX_RELATIVE_ERROR).then(|| format!("would lose {:.0}% of its norm", 100.0 * error))
}

fn overflow(count: u64, target: Float) -> Option<String> {
    let result = if target.has_infinity() { "infinite" } else { "NaN" };
    (count > 0).then(|| format!("has {} that would overflow and become {result}", counted(count, "value")))
}

/// What is wrong with a cast, and the ways out.
pub fn of_cast(loss: &Loss, target: Float, is_dequantized: bool, options: &Options) -> Option<String> {
    let beyond = loss.overflowed + if target.has_infinity() { 0 } else { loss.infinities };
    let (harm, clamping) = match () {
        _ if options.cast_all || (options.saturate && loss.overflowed > 0) => return None,
        _ if is_dequantized && loss.infinities > 0 => {
            let values = counted(loss.infinities, "value");
            return Some(format!("has scales that make {values} infinite: --cast-all converts it regardless"));
        }
        _ if beyond > 0 && !options.saturate => (overflow(beyond, target)?, " --saturate to clamp,"),
        _ => (lost_norm(loss)?, ""),
    };
    Some(format!("{harm} in {}: choose another format, or use --keep for it,{clamping} or --cast-all", target.dtype))
}

/// What is wrong with a kept tensor once a loader has cast it to the type that the config names.
pub fn of_loading(loss: &Loss, loaded_as: Float, options: &Options) -> Option<String> {
    let harm = overflow(loss.overflowed, loaded_as).or_else(|| lost_norm(loss)).filter(|_| !options.cast_all)?;
    Some(format!("is kept, but a loader casts it to {}, where it {harm}: choose another format", loaded_as.dtype))
}

/// What is wrong with a quantised layer, whose values may be too large for the model's type once they are rounded.
pub fn of_quantizing(loss: &Loss, format: &str, overflows: Option<Float>) -> Option<String> {
    let harm = match (loss.nans + loss.infinities, overflows) {
        (count @ 1.., _) => {
            format!("has {} of NaN or infinity, which would make whole blocks NaN", counted(count, "value"))
        }
        (_, Some(model_type)) => format!("would overflow the model's {}", model_type.dtype),
        _ => lost_norm(loss)?,
    };
    Some(format!("{harm} in {format}: choose another format, or use --keep for it"))
}
