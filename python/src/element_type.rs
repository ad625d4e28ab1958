//! A numeric type, as both the library and numpy know it.

use crate::calls::exception;
use dtypebuf::DType;
use numpy::PyArrayDescr;
use pyo3::prelude::*;

#[pyclass(frozen, module = "dtypebuf._native")]
pub struct ElementType {
    pub dtype: DType,
    /// numpy's dtype, in this machine's byte order.
    #[pyo3(get)]
    pub numpy: Py<PyArrayDescr>,
}

#[pymethods]
impl ElementType {
    /// Takes any of the library's spellings. numpy knows the narrow types by name once ml_dtypes is imported.
    #[new]
    fn new(py: Python, name: &str) -> PyResult<Self> {
        let dtype: DType = name.parse().map_err(exception)?;
        // This refuses text.
        dtype.byte_count(1).map_err(exception)?;
        Ok(Self { dtype, numpy: PyArrayDescr::new(py, dtype.name())?.unbind() })
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.dtype.name()
    }

    #[getter]
    fn bits(&self) -> usize {
        self.dtype.bits()
    }
}
