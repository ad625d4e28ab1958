//! A rectangle of a matrix, and how it is cut into strips.

#![forbid(unsafe_code)]

/// A rectangle of a matrix, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Its first row.
    pub row: usize,
    /// How many rows it has.
    pub rows: usize,
    /// Its first column.
    pub column: usize,
    /// How many columns it has.
    pub columns: usize,
}

impl Window {
    #[inline(always)]
    pub(crate) fn whole(rows: usize, columns: usize) -> Self {
        Self { row: 0, rows, column: 0, columns }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.rows * self.columns
    }

    #[inline(always)]
    pub(crate) fn end_row(self) -> usize {
        self.row + self.rows
    }

    #[inline(always)]
    pub(crate) fn end_column(self) -> usize {
        self.column + self.columns
    }

    #[inline(always)]
    pub(crate) fn each_row(self) -> impl Iterator<Item = Self> {
        (self.row..self.end_row()).map(move |row| Self { row, rows: 1, ..self })
    }

    /// Cuts it into strips, in row-major order. A strip is at most `height` of its whole rows, if they are no longer
    /// than `width`. Longer rows are cut one at a time, at multiples of `grain` if that is at most `width`.
    #[inline(always)]
    pub(crate) fn strips(self, height: usize, width: usize, grain: usize) -> Strips {
        let (height, width, first_width) = match () {
            _ if self.columns <= width => (height.max(1), width, width),
            _ if grain > width => (1, width, width),
            _ => {
                let width = width - divide(width, grain).1;
                (1, width, width - divide(self.column, grain).1)
            }
        };
        Strips { window: self, row: self.row, column: self.column, height, width, first_width }
    }

    /// As [`Window::strips`], with at most `len` elements in each.
    #[inline(always)]
    pub(crate) fn strips_of(self, len: usize, grain: usize) -> Strips {
        self.strips(if self.rows == 1 { 1 } else { divide(len, self.columns).0 }, len, grain)
    }
}

pub(crate) struct Strips {
    window: Window,
    /// Where the next strip starts.
    row: usize,
    column: usize,
    height: usize,
    width: usize,
    first_width: usize,
}

impl Iterator for Strips {
    type Item = Window;

    #[inline(always)]
    fn next(&mut self) -> Option<Window> {
        let Self { window, row, column, height, width, first_width } = *self;
        let columns = (window.end_column() - column).min(if column == window.column { first_width } else { width });
        let strip = Window { row, rows: height.min(window.end_row() - row), column, columns };
        let ends_row = strip.end_column() == window.end_column();
        (self.row, self.column) = if ends_row { (strip.end_row(), window.column) } else { (row, strip.end_column()) };
        (strip.rows > 0).then_some(strip)
    }
}

/// The quotient and the remainder. Most calls need no division, which costs as much as the rest of a short call.
#[inline(always)]
pub(crate) fn divide(number: usize, divisor: usize) -> (usize, usize) {
    if number < divisor {
        (0, number)
    } else if divisor & (divisor - 1) == 0 {
        (number >> divisor.trailing_zeros(), number & (divisor - 1))
    } else {
        (number / divisor, number % divisor)
    }
}
