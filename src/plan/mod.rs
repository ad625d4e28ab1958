//! Plans: a way to store a matrix, checked once and then run on any window of it.

mod options;
mod run;
mod short;

pub use options::PlanOptions;
pub(crate) use run::Pointers;

use crate::convert::Conversion;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::execute::Window;
use crate::ggml::{GgmlCodec, GgmlType};
use crate::quantize::{Direction, ScaleRule, Scaled, ScaledCodec, Scheme};
use short::Short;
use std::{fmt, ptr};

/// A way to store a matrix with a given number of columns: a cast, a scheme or ggml's blocks. It holds no data and
/// never changes, so many threads may use it at once. Any window gets the bits that one call for the whole matrix would
/// give it.
///
/// ```
/// use dtypebuf::{DType, Plan, PlanOptions, Scaled, Scheme, Window};
///
/// let plan = Plan::scaled(DType::F32, &Scheme::new(DType::I8, [1, 1, 0]), 3, &PlanOptions::default())?;
/// let (mut codes, mut scales) = ([0; 4 * 3], [0; 4 * 4]);
/// let stored = Scaled { codes: &mut codes[..], scales: &mut scales[..], zero_points: None };
/// let row = Window { row: 2, rows: 1, column: 0, columns: 3 };
/// plan.encode(bytemuck::cast_slice(&[254.0f32, 5.0, -8.0]), 0, stored, row)?;
///
/// let mut last_two = [0.0f32; 2];
/// let stored = Scaled { codes: &codes[..], scales: &scales[..], zero_points: None };
/// plan.decode(stored, bytemuck::cast_slice_mut(&mut last_two), 0, Window { column: 1, columns: 2, ..row })?;
/// assert_eq!(last_two, [4.0, -8.0]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub struct Plan {
    codec: Codec,
    columns: usize,
    /// The most rows for which no array's size overflows.
    most_rows: usize,
    value_bits: usize,
    /// The codes, the scales and the zero points.
    arrays: [Array; 3],
    /// The rows and the columns that are encoded together.
    block: [usize; 2],
    /// Whether the caller's floating-point controls must be read, to encode and to decode.
    checks_fpu: [bool; 2],
    importance: Option<Box<[f32]>>,
    /// To encode, and to decode.
    short: [Option<Short>; 2],
}

enum Codec {
    Cast { encode: Conversion, decode: Conversion },
    Scaled(ScaledCodec),
    Ggml(GgmlCodec),
}

/// The layout of one stored array, in bits. A ggml block counts as one element.
#[derive(Clone, Copy, Default)]
struct Array {
    element_bits: usize,
    stride: u64,
}

/// No array has more bits, so a sum of two sizes cannot overflow.
const MOST_BITS: u64 = if usize::BITS < 64 { 8 * isize::MAX as u64 } else { i64::MAX as u64 };

impl Array {
    /// A `stride` of 0 bytes stands for rows with no gaps.
    fn new(name: &str, stride: usize, element_bits: usize, row_len: usize) -> Result<Self> {
        let fitting =
            |count: usize, bits: usize| (count as u64).checked_mul(bits as u64).filter(|&bits| bits <= MOST_BITS);
        let row = fitting(row_len, element_bits)
            .ok_or_else(|| error!(OutOfRange, "columns is so large that the size of a row overflows"))?;
        let given = fitting(stride, 8).ok_or_else(|| error!(OutOfRange, "{name} is {stride}, which overflows"))?;
        ensure!(
            stride == 0 || given >= row,
            InvalidArgument,
            "{name} is {stride}, but a row takes {} bytes",
            row.div_ceil(8)
        );
        Ok(Self { element_bits, stride: given.max(row) })
    }

    #[inline(always)]
    fn check_length(self, name: &str, bytes: Option<*const [u8]>, window: Window) -> Result<()> {
        let end = (window.end_row() - 1) as u64 * self.stride + window.end_column() as u64 * self.element_bits as u64;
        let (given, needed) = (bytes.map_or(u64::MAX, |bytes| bytes.len() as u64), end.div_ceil(8));
        ensure!(given >= needed, OutOfRange, "{} has {} bytes, but the window ends at {}", { name }, { given }, {
            needed
        });
        Ok(())
    }
}

impl Plan {
    /// Each value is converted to one code by the options, as [`convert_bytes`](crate::convert_bytes) does, and back.
    pub fn cast(value_type: DType, code_type: DType, columns: usize, options: &PlanOptions) -> Result<Self> {
        let (value_type, code_type) = (value_type.numeric("value_type")?, code_type.numeric("code_type")?);
        ensure!(
            options.importance.is_none(),
            InvalidArgument,
            "importance is set, but a cast has no scales to search for"
        );
        let encode = Conversion::numeric(value_type, code_type, &options.convert);
        let decode = Conversion::numeric(code_type, value_type, &options.convert);
        let arrays = [
            Array::new("code_stride", options.code_stride, code_type.bits(), columns)?,
            Array::default(),
            Array::default(),
        ];
        Self::new(Codec::Cast { encode, decode }, value_type, columns, arrays, [1, 1], options)
    }

    /// The values are quantised by a scheme, whose blocks may not span all the rows. Encoding finds the scales.
    pub fn scaled(value_type: DType, scheme: &Scheme, columns: usize, options: &PlanOptions) -> Result<Self> {
        let codec = ScaledCodec::for_matrix(scheme, value_type.numeric("value_type")?, columns, &options.convert)?;
        ensure!(
            options.importance.is_none() || scheme.scale_rule == ScaleRule::LeastError,
            InvalidArgument,
            "importance is set, but scale_rule does not search; use the least error rule"
        );
        let ([block_rows, block_columns, blocks], code_bits) = (codec.blocking(), scheme.code_type.bits());
        let arrays = [
            Array::new("code_stride", options.code_stride, code_bits, columns)?,
            Array::new("scale_stride", options.scale_stride, scheme.scale_type.bits(), blocks)?,
            Array::new("zero_point_stride", options.zero_point_stride, code_bits, blocks)?,
        ];
        Self::new(Codec::Scaled(codec), value_type, columns, arrays, [block_rows, block_columns], options)
    }

    /// Each row is a whole number of ggml's blocks, which are the codes.
    pub fn ggml(value_type: DType, ggml_type: GgmlType, columns: usize, options: &PlanOptions) -> Result<Self> {
        let codec =
            GgmlCodec { ggml_type, value_type: value_type.numeric("value_type")?, columns, options: options.convert };
        let len = ggml_type.block_len();
        ensure!(
            columns.is_multiple_of(len),
            InvalidArgument,
            "columns is {columns}, but a block of {ggml_type} holds {len} elements"
        );
        ensure!(
            options.importance.is_none() || ggml_type.searches(true),
            InvalidArgument,
            "importance is set, but the scales of {ggml_type} are not searched for"
        );
        let blocks = Array::new("code_stride", options.code_stride, 8 * ggml_type.block_bytes(), columns / len)?;
        Self::new(
            Codec::Ggml(codec),
            value_type,
            columns,
            [blocks, Array::default(), Array::default()],
            [1, len],
            options,
        )
    }

    fn new(
        codec: Codec,
        value_type: DType,
        columns: usize,
        arrays: [Array; 3],
        block: [usize; 2],
        options: &PlanOptions,
    ) -> Result<Self> {
        let values = Array::new("value_stride", 0, value_type.bits(), columns)?;
        let widest = arrays.iter().fold(values.stride, |widest, array| widest.max(array.stride));
        let most_rows = (MOST_BITS / widest.max(8)).min(isize::MAX as u64 / columns.max(1) as u64) as usize;
        let needs_fpu = match &codec {
            Codec::Cast { encode, decode } => [encode, decode].map(Conversion::needs_default_fpu),
            _ => [true; 2],
        };
        let checks_fpu = needs_fpu.map(|needs| needs && !options.assumes_default_fpu);
        let (value_bits, importance) = (value_type.bits(), options.copy_importance(columns)?);
        let plan =
            Self { codec, columns, most_rows, value_bits, arrays, block, checks_fpu, importance, short: [None; 2] };
        Ok(Self { short: [true, false].map(|encodes| Short::new(&plan, encodes)), ..plan })
    }

    /// Stores a window, which starts on a block and holds whole blocks, but for short ones at the matrix's far edges.
    /// Nothing outside it is changed.
    ///
    /// `values` starts with the window's first element, and has `value_stride` bytes from row to row, or 0 for no gaps.
    /// The `stored` arrays start with the whole matrix. For a cast or ggml's blocks, pass the codes alone.
    pub fn encode<'a>(
        &self,
        values: &[u8],
        value_stride: usize,
        stored: impl Into<Scaled<&'a mut [u8], &'a mut [u8]>>,
        window: Window,
    ) -> Result<()> {
        let Scaled { codes, scales, zero_points } = stored.into();
        let writable = |bytes: &mut [u8]| ptr::from_mut(bytes).cast_const();
        let stored = [Some(writable(codes)), Some(writable(scales)), zero_points.map(writable)];
        // SAFETY: the arrays are borrowed, and mutably where they are written.
        unsafe { self.run_on_slices(Direction::Find, values, value_stride, stored, window) }
    }

    /// Reads any window into `values`. The arrays are laid out as for [`Plan::encode`].
    pub fn decode<'a>(
        &self,
        stored: impl Into<Scaled<&'a [u8], &'a [u8]>>,
        values: &mut [u8],
        value_stride: usize,
        window: Window,
    ) -> Result<()> {
        let Scaled { codes, scales, zero_points } = stored.into();
        let stored = [Some(codes), Some(scales), zero_points].map(|bytes| bytes.map(ptr::from_ref));
        // SAFETY: as above.
        unsafe { self.run_on_slices(Direction::Decode, ptr::from_mut(values), value_stride, stored, window) }
    }

    /// # Safety
    /// The arrays are readable and apart, and those that the direction writes are writable.
    #[inline(always)]
    unsafe fn run_on_slices(
        &self,
        direction: Direction,
        values: *const [u8],
        value_stride: usize,
        stored: [Option<*const [u8]>; 3],
        window: Window,
    ) -> Result<()> {
        let starts = stored.map(|array| array.map_or(ptr::null(), <*const [u8]>::cast));
        let pointers = Pointers { values: values.cast(), value_stride, stored: starts };
        self.check_bounds(window)?;
        if window.len() > 0 {
            let (given, needed) = (values.len(), self.values(pointers, window)?.1.div_ceil(8));
            ensure!(given as u64 >= needed, OutOfRange, "values has {} bytes, but the window takes {}", { given }, {
                needed
            });
            let cells = self.cells(window);
            self.arrays[0].check_length("codes", stored[0], self.code_window(window))?;
            self.arrays[1].check_length("scales", stored[1], cells)?;
            self.arrays[2].check_length("zero_points", stored[2], cells)?;
        }
        // SAFETY: the caller's promise, and the lengths are checked.
        unsafe { self.run(direction, pointers, window) }
    }

    /// The blocks of a scheme that a window touches.
    #[inline(always)]
    fn cells(&self, window: Window) -> Window {
        if let Codec::Scaled(codec) = &self.codec { codec.cells(window) } else { window }
    }

    /// The elements of the codes' array that a window touches.
    #[inline(always)]
    fn code_window(&self, window: Window) -> Window {
        if let Codec::Ggml(codec) = &self.codec { codec.blocks_of(window) } else { window }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Plan").field("columns", &self.columns).field("block", &self.block).finish_non_exhaustive()
    }
}
