//! Conversion with scales.

use crate::calls::{Bytes, BytesMut, Importance, Options, Report, choose, exception, report, unlocked};
use crate::element_type::ElementType;
use dtypebuf::{Loss, Plan, PlanOptions, ScaleRule, Scaled, Scheme, Window};
use dtypebuf_convert::Quantization;
use pyo3::prelude::*;

const RULES: [(&str, ScaleRule); 7] = [
    ("default", ScaleRule::Default),
    ("abs_max", ScaleRule::AbsMax),
    ("abs_max_up", ScaleRule::AbsMaxUp),
    ("mx", ScaleRule::Mx),
    ("range", ScaleRule::Range),
    ("signed_peak", ScaleRule::SignedPeak),
    ("least_error", ScaleRule::LeastError),
];

/// The codes, the scales and the zero points.
type Stored<Codes, Scales> = (Codes, Scales, Option<Scales>);

#[pyclass(frozen, module = "dtypebuf._native")]
pub struct CheckedScheme(Scheme);

#[pymethods]
impl CheckedScheme {
    #[new]
    fn new(
        code_type: &ElementType,
        block: [usize; 3],
        scale_type: &ElementType,
        scale_rule: &str,
        tensor_scale: Option<f32>,
        zero_point: i32,
        narrow_range: bool,
    ) -> PyResult<Self> {
        let mut scheme = Scheme::new(code_type.dtype, block).with_scale_type(scale_type.dtype);
        scheme.scale_rule = choose("scale_rule", scale_rule, &RULES)?;
        (scheme.tensor_scale, scheme.zero_point, scheme.narrow_range) = (tensor_scale, zero_point, narrow_range);
        scheme.scale_count(&[]).map_err(exception)?;
        Ok(Self(scheme))
    }

    /// With `importance`, all the axes but the last are taken as rows.
    fn quantize(
        &self,
        src: Bytes,
        src_type: &ElementType,
        shape: Vec<usize>,
        stored: Stored<BytesMut, BytesMut>,
        importance: Importance,
        options: &Options,
    ) -> PyResult<()> {
        let (mut codes, mut scales, mut zero_points) = stored;
        let (py, src, codes, scales) = (src.py(), src.as_slice()?, codes.as_slice_mut()?, scales.as_slice_mut()?);
        let zero_points = zero_points.as_mut().map(|array| array.as_slice_mut()).transpose()?;
        let Some(importance) = importance else {
            let out = Scaled { codes: Some(codes), scales, zero_points };
            return unlocked(py, || self.0.quantize(src, src_type.dtype, &shape, out, &options.0, None));
        };
        let mut plan_options = PlanOptions::default();
        (plan_options.convert, plan_options.importance) = (options.0, Some(importance.as_slice()?));
        let (&columns, rows) = shape.split_last().unwrap_or((&1, &[]));
        let window = Window { row: 0, rows: rows.iter().product(), column: 0, columns };
        unlocked(py, || {
            // A plan leaves the spare bits of the last byte as they are.
            codes.last_mut().into_iter().for_each(|byte| *byte = 0);
            let plan = Plan::scaled(src_type.dtype, &self.0, columns, &plan_options)?;
            plan.encode(src, 0, Scaled { codes, scales, zero_points }, window)
        })
    }

    fn measure(
        &self,
        src: Bytes,
        src_type: &ElementType,
        shape: Vec<usize>,
        mut scales: BytesMut,
        mut zero_points: Option<BytesMut>,
        options: &Options,
    ) -> PyResult<Report> {
        let (py, src, mut loss) = (src.py(), src.as_slice()?, Loss::default());
        let zero_points = zero_points.as_mut().map(|array| array.as_slice_mut()).transpose()?;
        let out = Scaled { codes: None, scales: scales.as_slice_mut()?, zero_points };
        unlocked(py, || self.0.quantize(src, src_type.dtype, &shape, out, &options.0, Some(&mut loss)))?;
        Ok(report(loss))
    }

    fn dequantize(
        &self,
        stored: Stored<Bytes, Bytes>,
        shape: Vec<usize>,
        mut dst: BytesMut,
        dst_type: &ElementType,
        options: &Options,
    ) -> PyResult<()> {
        let (codes, scales, zero_points) = stored;
        let zero_points = zero_points.as_ref().map(|array| array.as_slice()).transpose()?;
        let (stored, dst) =
            (Scaled { codes: codes.as_slice()?, scales: scales.as_slice()?, zero_points }, dst.as_slice_mut()?);
        unlocked(codes.py(), || self.0.dequantize(stored, &shape, dst, dst_type.dtype, &options.0))
    }
}

/// The command's formats: a name, then the first five fields of Python's `Scheme`.
#[pyfunction]
pub fn formats(py: Python) -> PyResult<Vec<Bound<PyAny>>> {
    let describe = |format: &Quantization| {
        let Scheme { code_type, block, scale_type, scale_rule, .. } = format.scheme;
        let rule = RULES.iter().find(|rule| rule.1 == scale_rule).map(|rule| rule.0);
        let tensor_scale = format.has_tensor_scale().then_some("auto");
        Ok((format.name, code_type.name(), block, scale_type.name(), rule, tensor_scale).into_pyobject(py)?.into_any())
    };
    Quantization::all().iter().map(describe).collect()
}

#[pyfunction]
pub fn abs_max(src: Bytes, src_type: &ElementType, count: usize, options: &Options) -> PyResult<f32> {
    let (py, src) = (src.py(), src.as_slice()?);
    unlocked(py, || dtypebuf::abs_max(src, src_type.dtype, count, &options.0))
}
