//! Another library's array, taken through DLPack. numpy's own import lacks the narrow types.

use dtypebuf::Buffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple};

/// It shows numpy its elements as unsigned integers, and those of a packed type as one row of bytes.
#[pyclass(frozen, module = "dtypebuf._native")]
pub struct Imported(Buffer);

#[pymethods]
impl Imported {
    #[new]
    fn new(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        // SAFETY: by the protocol, a capsule of either name holds a tensor, which belongs to whoever renames the capsule.
        unsafe {
            let (buffer, used_name) = if capsule.is_valid_checked(Some(c"dltensor")) {
                (Buffer::from_dlpack_unversioned(capsule.pointer_checked(Some(c"dltensor"))?.cast()), c"used_dltensor")
            } else {
                let tensor = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
                (Buffer::from_dlpack(tensor.cast()), c"used_dltensor_versioned")
            };
            let buffer = buffer.map_err(|error| PyTypeError::new_err(error.to_string()))?;
            pyo3::ffi::PyCapsule_SetName(capsule.as_ptr(), used_name.as_ptr());
            Ok(Self(buffer))
        }
    }

    #[getter]
    fn type_name(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (Self(buffer), interface) = (self, PyDict::new(py));
        let bits = buffer.dtype().bits();
        if buffer.dtype().is_packed() {
            interface.set_item("shape", ((buffer.count() * bits).div_ceil(8),))?;
        } else {
            let in_bytes = |stride: &isize| stride.wrapping_mul(bits as isize / 8);
            interface.set_item("shape", PyTuple::new(py, buffer.shape())?)?;
            interface.set_item("strides", PyTuple::new(py, buffer.strides().iter().map(in_bytes))?)?;
        }
        interface.set_item("typestr", format!("=u{}", bits.div_ceil(8)))?;
        interface.set_item("data", (buffer.as_ptr().expose_provenance(), buffer.is_read_only()))?;
        interface.set_item("version", 3)?;
        Ok(interface)
    }
}
