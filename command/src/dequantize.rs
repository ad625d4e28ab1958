//! One quantised layer of the input: checking its tensors against the config, and reading its values.

use crate::declared::Encoding;
use crate::format::{Float, MAX_STRIP, little_endian, packed};
use crate::model::Tensor;
use anyhow::{Result, bail, ensure};
use dtypebuf::{DType, Scaled, Scheme, convert_bytes};
use safetensors::Dtype;
use std::collections::HashMap;
use std::ops::Range;

/// The most scales for one row, which bounds the memory.
const MAX_ROW_SCALES: usize = MAX_STRIP / 16;

pub struct Scaling<'a> {
    /// Any axes before the last two are those of a stack of matrices.
    pub shape: Vec<usize>,
    encoding: Encoding,
    scales: &'a Tensor,
    scale_type: DType,
    zero_points: Option<&'a Tensor>,
    /// Divides every scale.
    global_scale: f32,
}

#[derive(Default)]
pub struct ReadBuffers {
    pub values: Vec<u8>,
    codes: Vec<u8>,
    stored: Vec<u8>,
    scales: Vec<u8>,
    zero_points: Vec<u8>,
}

/// The tensors that no layer has claimed yet, by name.
pub type Unclaimed<'a> = HashMap<&'a str, &'a Tensor>;

/// Takes a layer's tensors, and finds its encoding as the one that fits their types and shapes. That saves matching
/// the config's targets, which are Python's regular expressions and class names.
pub fn claim_layer<'a>(
    name: &str,
    scales: &'a Tensor,
    unclaimed: &mut Unclaimed<'a>,
    encodings: &[Encoding],
    is_declared: bool,
) -> Result<(&'a Tensor, Scaling<'a>)> {
    unclaimed.remove(scales.name.as_str());
    let mut claim = |suffix: &str| unclaimed.remove(format!("{name}{suffix}").as_str());
    let (codes, is_packed) = match (claim(""), claim("_packed")) {
        (Some(codes), None) => (codes, false),
        (None, Some(codes)) => (codes, true),
        (None, None) => bail!("it has the scales {:?}, but its codes are missing", scales.name),
        (Some(_), Some(_)) => bail!("it has both plain and packed codes"),
    };
    ensure!(claim("_g_idx").is_none(), "its weight_g_idx shows an activation order, which is not known");
    let (stored_shape, zero_points, global_scale) = (claim("_shape"), claim("_zero_point"), claim("_global_scale"));
    let (stack, rows, stored_columns) = match (&codes.shape[..], codes.count()) {
        (&[rows, columns], 1..) => (&[][..], rows, columns),
        (&[_, rows, columns], 1..) if codes.dtype == Dtype::F8_E4M3 => (&codes.shape[..1], rows, columns),
        (shape, _) => bail!("its shape is {shape:?}, and only matrices and stacks of fp8 matrices are known"),
    };
    let columns = match (is_packed, codes.dtype, stored_shape) {
        (true, Dtype::I32, Some(shape)) => {
            let [listed_rows, columns] = read_numbers(shape)?;
            ensure!(listed_rows == rows as f64 && columns >= 1.0, "{:?} does not fit the codes", shape.name);
            columns as usize
        }
        (true, Dtype::I32, None) => bail!("its weight_shape is missing"),
        (true, ..) => stored_columns * 2,
        (false, ..) => stored_columns,
    };
    ensure!(columns <= MAX_STRIP, "its rows have {columns} elements, and the limit is {MAX_STRIP}");

    let fitting = encodings.iter().filter_map(|encoding| {
        let code_type = match (is_packed, codes.dtype, encoding.code_type) {
            (false, Dtype::F8_E4M3, DType::F8E4M3Fn) | (true, Dtype::U8, DType::F4E2M1) => encoding.code_type,
            (false, Dtype::I8, DType::I8 | DType::I4) => DType::I8,
            (true, Dtype::I32, integer @ (DType::I8 | DType::I4)) => {
                ((columns * integer.bits()).div_ceil(32) == stored_columns).then_some(integer)?
            }
            _ => return None,
        };
        let block = [encoding.block[0].min(rows), encoding.block[1].min(columns)];
        // With no config, the shape of the scales shows the size of a tile only if none is short.
        let is_evident = is_declared || (rows % block[0], columns % block[1]) == (0, 0);
        let scale_shape = [rows.div_ceil(block[0]), columns.div_ceil(block[1])];
        let fits = is_evident && scales.shape.strip_prefix(stack).is_some_and(|shape| has_shape(shape, scale_shape));
        fits.then_some(Encoding { code_type, block, ..*encoding })
    });
    let fitting: Vec<_> = fitting.collect();
    let Some(&encoding) = fitting.first() else {
        let found = format!("{} {:?} with scales of shape {:?}", codes.dtype, codes.shape, scales.shape);
        ensure!(is_declared, "it is {found}, and no config.json with a quantization_config says what that means");
        bail!("it is {found}, which does not fit the quantization_config");
    };
    let is_certain = fitting.iter().all(|other| (other.code_type, other.block) == (encoding.code_type, encoding.block));
    ensure!(is_certain, "it fits several groups of the quantization_config");
    ensure!(columns.div_ceil(encoding.block[1]) <= MAX_ROW_SCALES, "its rows have more than {MAX_ROW_SCALES} scales");

    let scale_type = match (scales.dtype, Float::stored_as(scales.dtype)) {
        (Dtype::U8, _) if is_declared => DType::F8E8M0,
        (stored, Some(float)) if stored.bitsize() >= 8 => float.dtype,
        (stored, _) => bail!("its scales are {stored}, which is not a type for scales"),
    };
    ensure!(
        zero_points.is_some() || fitting.iter().any(|each| !each.has_zero_points),
        "its weight_zero_point is missing"
    );
    ensure!(
        global_scale.is_some() || fitting.iter().any(|each| !each.has_global_scale),
        "its weight_global_scale is missing"
    );
    let [global_scale] = global_scale.map_or(Ok([1.0]), read_numbers)?.map(|scale| scale as f32);
    ensure!(global_scale > 0.0 && global_scale.is_finite(), "its weight_global_scale is {global_scale}");
    let shape = [stack, &[rows, columns]].concat();
    let mut scaling = Scaling { shape, encoding, scales, scale_type, zero_points, global_scale };
    scaling.check_zero_points()?;
    Ok((codes, scaling))
}

/// Axes of length 1 may be left out, unless that would let a row pass for a column.
fn has_shape(shape: &[usize], [rows, columns]: [usize; 2]) -> bool {
    match *shape {
        [] => [rows, columns] == [1, 1],
        [length] => [rows, columns] == [length, 1],
        _ => shape == [rows, columns],
    }
}

fn read_numbers<const COUNT: usize>(tensor: &Tensor) -> Result<[f64; COUNT]> {
    ensure!(tensor.count() == COUNT, "{:?} has {} elements, not {COUNT}", tensor.name, tensor.count());
    let (mut stored, mut numbers) = (Vec::new(), [[0; 8]; COUNT]);
    tensor.read(0..tensor.byte_count, &mut stored)?;
    let dtype = tensor.dtype.to_string().parse()?;
    convert_bytes(&stored, dtype, numbers.as_flattened_mut(), DType::F64, &little_endian())?;
    Ok(numbers.map(f64::from_le_bytes))
}

impl Scaling<'_> {
    /// The rows and columns of one matrix.
    pub fn matrix_shape(&self) -> [usize; 2] {
        *self.shape.last_chunk().expect("a layer has two axes or more")
    }

    fn scale_shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.matrix_shape()[axis].div_ceil(self.encoding.block[axis]))
    }

    /// The row of scales for a row of codes. Both count through the whole stack.
    fn scale_row(&self, row: usize) -> usize {
        let rows = self.matrix_shape()[0];
        row / rows * self.scale_shape()[0] + row % rows / self.encoding.block[0]
    }

    /// Packed zero points share a 32-bit word with those below them.
    fn zero_points_per_word(&self) -> usize {
        32 / self.encoding.code_type.bits()
    }

    fn check_zero_points(&mut self) -> Result<()> {
        let (Some(zero_points), [rows, columns]) = (self.zero_points, self.scale_shape()) else { return Ok(()) };
        let (dtype, shape) = (zero_points.dtype, &zero_points.shape);
        let fits = match (self.encoding.code_type, dtype) {
            (DType::I8 | DType::I4, Dtype::I8) => has_shape(shape, [rows, columns]),
            (DType::I8 | DType::I4, Dtype::I32) => shape[..] == [rows.div_ceil(self.zero_points_per_word()), columns],
            (DType::I8 | DType::I4, _) => false,
            // Some writers save the zeros of a symmetric float format.
            _ => {
                ensure!(zero_points.is_all_zeros()?, "its float codes have zero points that are not 0");
                self.zero_points = None;
                !self.encoding.has_zero_points
            }
        };
        ensure!(fits, "its zero points, {dtype} {shape:?}, do not fit its codes and scales");
        Ok(())
    }

    /// Leaves the rows in `buffers.values`. Going row by row serves every height of tile, and rows that are padded.
    pub fn dequantize(&self, codes: &Tensor, rows: Range<usize>, buffers: &mut ReadBuffers) -> Result<()> {
        let ([_, columns], Encoding { code_type, block: [_, width], .. }) = (self.matrix_shape(), self.encoding);
        let row_bytes = codes.shape[codes.shape.len() - 1] * codes.dtype.bitsize() / 8;
        codes.read(rows.start * row_bytes..rows.end * row_bytes, &mut buffers.codes)?;
        let (scheme, are_packed) = (Scheme::new(code_type, [1, 1, width]), codes.dtype == Dtype::I32);
        let scheme = if are_packed { packed(scheme) } else { scheme };
        let scale_rows = self.scale_row(rows.start)..self.scale_row(rows.end - 1) + 1;
        self.read_scales(scale_rows.clone(), buffers)?;
        self.read_zero_points(scale_rows.clone(), are_packed, buffers)?;

        buffers.values.resize(rows.len() * columns * size_of::<f32>(), 0);
        let code_bytes = code_type.byte_count(columns)?;
        let values = buffers.values.chunks_mut(columns * size_of::<f32>());
        for ((row, codes), values) in rows.zip(buffers.codes.chunks(row_bytes)).zip(values) {
            let of_row = |all: &[u8]| {
                let (index, length) = (self.scale_row(row) - scale_rows.start, all.len() / scale_rows.len());
                index * length..(index + 1) * length
            };
            let scaled = Scaled {
                codes: &codes[..code_bytes],
                scales: &buffers.scales[of_row(&buffers.scales)],
                zero_points: self.zero_points.map(|_| &buffers.zero_points[of_row(&buffers.zero_points)]),
            };
            scheme.dequantize(scaled, &[columns], values, DType::F32, &little_endian())?;
        }
        Ok(())
    }

    /// Leaves them in `buffers.scales`, as native f32 with the global scale applied.
    fn read_scales(&self, rows: Range<usize>, buffers: &mut ReadBuffers) -> Result<()> {
        let columns = self.scale_shape()[1];
        let row_bytes = self.scale_type.byte_count(columns)?;
        self.scales.read(rows.start * row_bytes..rows.end * row_bytes, &mut buffers.stored)?;
        buffers.scales.resize(rows.len() * columns * size_of::<f32>(), 0);
        convert_bytes(&buffers.stored, self.scale_type, &mut buffers.scales, DType::F32, &little_endian())?;
        for scale in buffers.scales.as_chunks_mut().0 {
            *scale = (f32::from_le_bytes(*scale) / self.global_scale).to_ne_bytes();
        }
        Ok(())
    }

    /// Leaves them in `buffers.zero_points`, of the type that the codes have, with each row starting on a byte.
    fn read_zero_points(&self, rows: Range<usize>, are_codes_packed: bool, buffers: &mut ReadBuffers) -> Result<()> {
        let Some(zero_points) = self.zero_points else { return Ok(()) };
        let (columns, code_type) = (self.scale_shape()[1], self.encoding.code_type);
        let (bits, is_packed) = (code_type.bits(), zero_points.dtype == Dtype::I32);
        let (per_word, word_bytes) = if is_packed { (self.zero_points_per_word(), 4) } else { (1, 1) };
        let (first, stored_row_bytes) = (rows.start / per_word, columns * word_bytes);
        let stored_bytes = first * stored_row_bytes..rows.end.div_ceil(per_word) * stored_row_bytes;
        zero_points.read(stored_bytes, &mut buffers.stored)?;

        // Packed integers are unsigned, and others are in two's complement.
        let sign = u8::from(is_packed != are_codes_packed) << (bits - 1);
        let row_bytes = code_type.byte_count(columns)?;
        buffers.zero_points.clear();
        buffers.zero_points.resize(rows.len() * row_bytes, 0);
        for (row, results) in rows.zip(buffers.zero_points.chunks_mut(row_bytes)) {
            let (words, bit) = (&buffers.stored[(row / per_word - first) * stored_row_bytes..], row % per_word * bits);
            for column in 0..columns {
                let code = (words[column * word_bytes + bit / 8] >> (bit % 8)) & (u8::MAX >> (8 - bits));
                results[column * bits / 8] |= (code ^ sign) << (column * bits % 8);
            }
        }
        Ok(())
    }
}
