//! One quantised layer of the input: checking its tensors against the config, and reading its values.

use crate::convention::Encoding;
use crate::format::{Float, MAX_STRIP, flip_sign_bits, little_endian};
use crate::model::Tensor;
use anyhow::{Result, bail, ensure};
use dtypebuf::{DType, Scaled, Scheme, convert_bytes};
use safetensors::Dtype;
use std::collections::HashMap;
use std::ops::Range;

pub struct Scaling<'a> {
    pub shape: [usize; 2],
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
    let (stored_shape, zero_points, global_scale) = (claim("_shape"), claim("_zero_point"), claim("_global_scale"));
    let &[rows @ (1..), stored_columns @ (1..)] = &codes.shape[..] else {
        bail!("its shape is {:?}, and only matrices are known", codes.shape);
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
    ensure!(columns <= MAX_STRIP / 4, "its rows have {columns} elements, and the limit is {}", MAX_STRIP / 4);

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
        let fits = has_shape(scales, [rows.div_ceil(block[0]), columns.div_ceil(block[1])]);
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
    let mut scaling = Scaling { shape: [rows, columns], encoding, scales, scale_type, zero_points, global_scale };
    scaling.check_zero_points()?;
    Ok((codes, scaling))
}

/// Axes of length 1 may be left out, unless that would let a row pass for a column.
fn has_shape(tensor: &Tensor, [rows, columns]: [usize; 2]) -> bool {
    match tensor.shape[..] {
        [] => [rows, columns] == [1, 1],
        [length] => [rows, columns] == [length, 1],
        _ => tensor.shape == [rows, columns],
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
    fn scale_shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.encoding.block[axis]))
    }

    /// Packed zero points share a 32-bit word with those below them.
    fn zero_points_per_word(&self) -> usize {
        32 / self.encoding.code_type.bits()
    }

    fn check_zero_points(&mut self) -> Result<()> {
        let (Some(zero_points), [rows, columns]) = (self.zero_points, self.scale_shape()) else { return Ok(()) };
        let (dtype, shape) = (zero_points.dtype, &zero_points.shape);
        let fits = match (self.encoding.code_type, dtype) {
            (DType::I8 | DType::I4, Dtype::I8) => has_shape(zero_points, [rows, columns]),
            (DType::I8 | DType::I4, Dtype::I32) => shape[..] == [rows.div_ceil(self.zero_points_per_word()), columns],
            (DType::I8 | DType::I4, _) => false,
            // Some writers save the zeros of a symmetric float format.
            _ => {
                self.zero_points = None;
                !self.encoding.has_zero_points
            }
        };
        ensure!(fits, "its zero points, {dtype} {shape:?}, do not fit its codes and scales");
        Ok(())
    }

    /// Leaves the rows in `buffers.values`. Going row by row serves every height of tile, and rows that are padded.
    pub fn dequantize(&self, codes: &Tensor, rows: Range<usize>, buffers: &mut ReadBuffers) -> Result<()> {
        let (columns, Encoding { code_type, block: [height, width], .. }) = (self.shape[1], self.encoding);
        let row_bytes = codes.byte_count / self.shape[0];
        codes.read(rows.start * row_bytes..rows.end * row_bytes, &mut buffers.codes)?;
        if codes.dtype == Dtype::I32 {
            flip_sign_bits(&mut buffers.codes, code_type.bits());
        }
        let scale_rows = rows.start / height..rows.end.div_ceil(height);
        self.read_scales(scale_rows.clone(), buffers)?;
        self.read_zero_points(scale_rows.clone(), buffers)?;

        buffers.values.resize(rows.len() * columns * size_of::<f32>(), 0);
        let scheme = Scheme::new(code_type, [1, 1, width]);
        let code_bytes = code_type.byte_count(columns)?;
        let values = buffers.values.chunks_mut(columns * size_of::<f32>());
        for ((row, codes), values) in rows.zip(buffers.codes.chunks(row_bytes)).zip(values) {
            let of_row = |all: &[u8]| {
                let (index, length) = (row / height - scale_rows.start, all.len() / scale_rows.len());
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
        let [all_rows, columns] = self.scale_shape();
        let row_bytes = self.scales.byte_count / all_rows;
        self.scales.read(rows.start * row_bytes..rows.end * row_bytes, &mut buffers.stored)?;
        buffers.scales.resize(rows.len() * columns * size_of::<f32>(), 0);
        convert_bytes(&buffers.stored, self.scale_type, &mut buffers.scales, DType::F32, &little_endian())?;
        for scale in buffers.scales.as_chunks_mut().0 {
            *scale = (f32::from_le_bytes(*scale) / self.global_scale).to_ne_bytes();
        }
        Ok(())
    }

    /// Leaves them in `buffers.zero_points`, packed as the codes are, with each row starting on a byte.
    fn read_zero_points(&self, rows: Range<usize>, buffers: &mut ReadBuffers) -> Result<()> {
        let Some(zero_points) = self.zero_points else { return Ok(()) };
        let (columns, code_type) = (self.scale_shape()[1], self.encoding.code_type);
        let (bits, is_packed) = (code_type.bits(), zero_points.dtype == Dtype::I32);
        let (per_word, word_bytes) = if is_packed { (self.zero_points_per_word(), 4) } else { (1, 1) };
        let (first, stored_row_bytes) = (rows.start / per_word, columns * word_bytes);
        let stored_bytes = first * stored_row_bytes..rows.end.div_ceil(per_word) * stored_row_bytes;
        zero_points.read(stored_bytes, &mut buffers.stored)?;

        let row_bytes = code_type.byte_count(columns)?;
        buffers.zero_points.clear();
        buffers.zero_points.resize(rows.len() * row_bytes, 0);
        for (row, packed) in rows.zip(buffers.zero_points.chunks_mut(row_bytes)) {
            let (words, bit) = (&buffers.stored[(row / per_word - first) * stored_row_bytes..], row % per_word * bits);
            for column in 0..columns {
                let code = (words[column * word_bytes + bit / 8] >> (bit % 8)) & (u8::MAX >> (8 - bits));
                packed[column * bits / 8] |= code << (column * bits % 8);
            }
        }
        if is_packed {
            flip_sign_bits(&mut buffers.zero_points, bits);
        }
        Ok(())
    }
}
