//! A buffer as text for debugging, laid out as numpy's `repr` of an array.

use super::handle::Buffer;
use crate::dtype::DType;
use crate::error::Quoted;
use crate::strided::MAX_RANK;
use std::fmt::{self, Write};

const PREFIX: &str = "array(";
const LINE_WIDTH: usize = 75;
/// A buffer with more elements shows only the edges of each axis.
const THRESHOLD: usize = 1000;
const EDGE: usize = 3;
/// Many short axes would defeat that, so the axes that would show more elements than this show one entry each.
const MOST_SHOWN: usize = 8000;

/// The shape, the dtype, and the values; of a large buffer, those at the edges.
impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(PREFIX)?;
        if self.count() == 0 {
            f.write_str("[]")?;
        } else {
            Summary::new(self).write_axis(f, 0, 0)?;
        }
        f.write_str(", shape=(")?;
        for (axis, len) in self.shape().iter().enumerate() {
            write!(f, "{}{len}", if axis == 0 { "" } else { ", " })?;
        }
        write!(f, "{}), dtype={})", if self.shape().len() == 1 { "," } else { "" }, self.dtype)
    }
}

struct Summary<'a> {
    buffer: &'a Buffer,
    /// How many entries each axis shows at its start and at its end.
    edges: [(usize, usize); MAX_RANK],
    /// Of the widest number shown.
    width: usize,
}

impl<'a> Summary<'a> {
    fn new(buffer: &'a Buffer) -> Self {
        let mut summary = Self { buffer, edges: [(0, 0); MAX_RANK], width: 0 };
        let mut shown = 1;
        for (edges, &len) in summary.edges.iter_mut().zip(buffer.shape()).rev() {
            let (head, tail) = if buffer.count() > THRESHOLD && len > 2 * EDGE { (EDGE, EDGE) } else { (len, 0) };
            shown = usize::saturating_mul(shown, head + tail);
            *edges = if shown > MOST_SHOWN { (1, 0) } else { (head, tail) };
        }
        if buffer.dtype != DType::Utf8 {
            summary.width = summary.widest(0, 0);
        }
        summary
    }

    /// The offsets of the entries that an axis shows, with `None` for the gap.
    fn entries(&self, axis: usize, base: isize) -> impl Iterator<Item = Option<isize>> {
        let (len, stride, (head, tail)) = (self.buffer.shape()[axis], self.buffer.strides()[axis], self.edges[axis]);
        let entry = move |at: usize| Some(base + at as isize * stride);
        (0..head).map(entry).chain((head + tail < len).then_some(None)).chain((len - tail..len).map(entry))
    }

    fn widest(&self, axis: usize, offset: isize) -> usize {
        if axis == self.buffer.shape().len() {
            // SAFETY: `entries` gave an index on every axis.
            return unsafe { self.buffer.text_at_offset(offset) }.len();
        }
        self.entries(axis, offset).flatten().map(|offset| self.widest(axis + 1, offset)).max().unwrap_or(0)
    }

    fn write_axis(&self, out: &mut dyn Write, axis: usize, offset: isize) -> fmt::Result {
        let rank = self.buffer.shape().len();
        if axis == rank {
            return self.write_entry(out, axis, Some(offset));
        }
        let indent = PREFIX.len() + axis + 1;
        let mut column = indent;
        out.write_char('[')?;
        for (at, entry) in self.entries(axis, offset).enumerate() {
            let mut counter = Counter(0);
            let mut line_breaks = rank - axis - 1;
            if line_breaks == 0 {
                self.write_entry(&mut counter, rank, entry)?;
                // Room is kept for the brackets and the parenthesis that may follow.
                line_breaks = usize::from(column + counter.0 + rank + 1 > LINE_WIDTH);
            }
            if at > 0 && line_breaks > 0 {
                write!(out, ",{:\n<line_breaks$}{:indent$}", "", "")?;
                column = indent;
            } else if at > 0 {
                out.write_str(", ")?;
            }
            self.write_entry(out, axis + 1, entry)?;
            column += counter.0 + ", ".len();
        }
        out.write_char(']')
    }

    fn write_entry(&self, out: &mut dyn Write, axis: usize, entry: Option<isize>) -> fmt::Result {
        let Some(offset) = entry else { return out.write_str("...") };
        if axis < self.buffer.shape().len() {
            return self.write_axis(out, axis, offset);
        }
        // SAFETY: `entries` gave an index on every axis.
        let text = &*unsafe { self.buffer.text_at_offset(offset) };
        match self.buffer.dtype {
            DType::Utf8 => write!(out, "{}", Quoted(text.as_bytes())),
            _ => write!(out, "{text:>0$}", self.width),
        }
    }
}

/// Counts the characters written to it.
struct Counter(usize);

impl Write for Counter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.chars().count();
        Ok(())
    }
}
