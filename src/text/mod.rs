//! Printing and parsing one element.
