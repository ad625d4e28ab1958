//! The types of a GGUF file's tensors.

use crate::calls::{Bytes, BytesMut, Importance, Options, Report, exception, report, unlocked};
use crate::element_type::ElementType;
use dtypebuf::{ByteOrder, DType, GgmlType, Loss, Plan, PlanOptions, Window, measure_loss};
use pyo3::prelude::*;

/// A file also has tensors of plain floats. The `gguf` package takes each float for a block.
const FLOATS: [(u32, &str, DType); 3] = [(0, "F32", DType::F32), (1, "F16", DType::F16), (30, "BF16", DType::BF16)];

#[derive(Clone, Copy)]
enum Kind {
    Blocks(GgmlType),
    Floats(DType),
}

#[pyclass(frozen, module = "dtypebuf._native")]
pub struct BlockType {
    kind: Kind,
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    block_len: usize,
    #[pyo3(get)]
    block_bytes: usize,
}

#[pymethods]
impl BlockType {
    /// Takes GGUF's number.
    #[new]
    fn new(number: u32) -> PyResult<Self> {
        if let Some(&(_, name, dtype)) = FLOATS.iter().find(|float| float.0 == number) {
            return Ok(Self {
                kind: Kind::Floats(dtype),
                name: name.into(),
                block_len: 1,
                block_bytes: dtype.bits() / 8,
            });
        }
        let blocks = GgmlType::try_from(number).map_err(exception)?;
        let (block_len, block_bytes) = (blocks.block_len(), blocks.byte_count(blocks.block_len()).map_err(exception)?);
        Ok(Self { kind: Kind::Blocks(blocks), name: blocks.to_string(), block_len, block_bytes })
    }

    fn quantize(
        &self,
        src: Bytes,
        src_type: &ElementType,
        shape: (usize, usize),
        mut blocks: BytesMut,
        importance: Importance,
        options: &Options,
    ) -> PyResult<()> {
        let (py, src, blocks) = (src.py(), src.as_slice()?, blocks.as_slice_mut()?);
        let ((rows, columns), mut plan_options) = (shape, PlanOptions::default());
        plan_options.convert = options.0.with_dst_byte_order(ByteOrder::Little);
        plan_options.importance = importance.as_ref().map(|weights| weights.as_slice()).transpose()?;
        unlocked(py, || {
            let plan = match self.kind {
                Kind::Blocks(ggml_type) => Plan::ggml(src_type.dtype, ggml_type, columns, &plan_options),
                Kind::Floats(dtype) => Plan::cast(src_type.dtype, dtype, columns, &plan_options),
            };
            plan?.encode(src, 0, blocks, Window { row: 0, rows, column: 0, columns })
        })
    }

    fn measure(&self, src: Bytes, src_type: &ElementType, count: usize, options: &Options) -> PyResult<Report> {
        let (py, src, mut loss) = (src.py(), src.as_slice()?, Loss::default());
        let measure = || match self.kind {
            Kind::Blocks(blocks) => {
                blocks.quantize(src, src_type.dtype, None, &options.0, Some(&mut loss)).map(|()| loss)
            }
            Kind::Floats(dtype) => measure_loss(src, src_type.dtype, count, dtype, &options.0),
        };
        unlocked(py, measure).map(report)
    }

    fn dequantize(&self, blocks: Bytes, mut dst: BytesMut, dst_type: &ElementType, options: &Options) -> PyResult<()> {
        let (py, blocks, dst) = (blocks.py(), blocks.as_slice()?, dst.as_slice_mut()?);
        let options = options.0.with_src_byte_order(ByteOrder::Little);
        unlocked(py, || match self.kind {
            Kind::Blocks(ggml_type) => ggml_type.dequantize(blocks, dst, dst_type.dtype, &options),
            Kind::Floats(dtype) => dtypebuf::convert_bytes(blocks, dtype, dst, dst_type.dtype, &options),
        })
    }
}
