//! What all the calls share: their arrays, options, errors and reports.

use dtypebuf::{ConvertOptions, Error, Loss, Overflow, Rounding};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub type Bytes<'py> = PyReadonlyArray1<'py, u8>;
pub type BytesMut<'py> = PyReadwriteArray1<'py, u8>;
/// A weight for each column, or none.
pub type Importance<'py> = Option<PyReadonlyArray1<'py, f32>>;

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Internal(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs the library while other Python threads go on.
pub fn unlocked<T: Send>(py: Python, work: impl FnOnce() -> dtypebuf::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

/// The choice that the `argument` names.
pub fn choose<T: Copy>(argument: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|choice| choice.0 == name);
    found.map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        PyValueError::new_err(format!("{argument} is {name:?}, but must be one of {}", names.join(", ")))
    })
}

#[pyclass(frozen, module = "dtypebuf._native")]
pub struct Options(pub ConvertOptions);

#[pymethods]
impl Options {
    #[new]
    fn new(
        saturates: bool,
        keeps_infinity: bool,
        rounding: Option<&str>,
        seed: u64,
        first_index: u64,
        threads: u32,
    ) -> PyResult<Self> {
        const ROUNDINGS: [(&str, Rounding); 6] = [
            ("nearest_even", Rounding::NearestEven),
            ("nearest_away", Rounding::NearestAway),
            ("toward_zero", Rounding::TowardZero),
            ("up", Rounding::Up),
            ("down", Rounding::Down),
            ("stochastic", Rounding::Stochastic),
        ];
        let rounding = rounding.map_or(Ok(Rounding::Default), |name| choose("rounding", name, &ROUNDINGS))?;
        let overflow = match (saturates, keeps_infinity) {
            (false, _) => Overflow::Default,
            (true, false) => Overflow::Saturate,
            (true, true) => Overflow::SaturateFinite,
        };
        let options = ConvertOptions::default().with_overflow(overflow).with_rounding(rounding).with_threads(threads);
        Ok(Self(options.with_seed(seed).with_first_index(first_index)))
    }
}

/// The fields of Python's `Loss`, in order.
pub type Report = (u64, u64, u64, u64, u64, u64, f64, f64, f64);

pub fn report(loss: Loss) -> Report {
    let Loss { count, inexact, overflowed, zeroed, nans, infinities, max_error, .. } = loss;
    (count, inexact, overflowed, zeroed, nans, infinities, max_error, loss.sum_squared_error, loss.sum_squared_source)
}
