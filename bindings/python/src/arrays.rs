//! NumPy's arrays as the bytes of a stream, and back.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use ringmill::{Element, ErrorKind, Shape};

use crate::error::{Result, failure};

/// A shorter result is copied from a buffer that is used again, which costs less than handing that buffer over.
const LEAST_HANDED_OVER: usize = 16 << 10;

/// The type of sample for anything that `numpy.dtype` takes, or for a name from pipeline files.
pub fn element(dtype: &Bound<'_, PyAny>) -> Result<Element> {
    // NumPy would take "u8" for eight bytes.
    if let Some(element) = dtype.extract::<String>().ok().and_then(|name| ringmill::embed::element(&name).ok()) {
        return Ok(element);
    }
    let name = PyArrayDescr::new(dtype.py(), dtype).map_or_else(|_| dtype.to_string(), |known| known.to_string());
    Ok(ringmill::embed::element(&name)?)
}

/// A source or an output of an engine.
pub struct Port {
    pub name: String,
    pub shape: Shape,
    dtype: Py<PyArrayDescr>,
}

/// An array that lies in memory as a batch does.
pub struct Contiguous<'py>(Bound<'py, PyUntypedArray>);

impl Contiguous<'_> {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let length = self.0.len() * self.0.dtype().itemsize();
        if length == 0 {
            return &[];
        }
        // SAFETY: the array is contiguous, so its data is this long, and our reference keeps that alive.
        unsafe { std::slice::from_raw_parts(data(&self.0), length) }
    }
}

#[inline]
fn data(array: &Bound<'_, PyUntypedArray>) -> *mut u8 {
    // SAFETY: the pointer is that of a live array.
    unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

impl Port {
    pub fn new(py: Python<'_>, (name, shape): (&str, &Shape)) -> Result<Self> {
        let dtype = match shape.element() {
            Element::U8 => numpy::dtype::<u8>(py),
            Element::I16 => numpy::dtype::<i16>(py),
            Element::I32 => numpy::dtype::<i32>(py),
            Element::U32 => numpy::dtype::<u32>(py),
            Element::F32 => numpy::dtype::<f32>(py),
            Element::Complex => numpy::dtype::<numpy::Complex32>(py),
            other => return Err(failure(ErrorKind::Pipeline, format!("`{name}` is {other}, which has no dtype"))),
        };
        Ok(Self { name: name.into(), shape: shape.clone(), dtype: dtype.unbind() })
    }

    pub fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        dict.set_item("dtype", &self.dtype)?;
        dict.set_item("channels", self.shape.channels())?;
        dict.set_item("rate", self.shape.rate())?;
        Ok(dict)
    }

    /// The samples themselves if they are contiguous, and else a copy.
    #[inline]
    pub fn read<'py>(&self, samples: &Bound<'py, PyAny>) -> Result<Contiguous<'py>> {
        let py = samples.py();
        let array = match samples.cast::<PyUntypedArray>() {
            Ok(array) => array.clone(),
            Err(_) => by_numpy("asarray", samples)?,
        };
        let channels = self.shape.channels();
        let fits = match *array.shape() {
            [_] => channels == 1,
            [_, given] => given == channels,
            _ => false,
        };
        if !array.dtype().is_equiv_to(self.dtype.bind(py)) || !fits {
            return Err(failure(ErrorKind::Batch, self.mismatch(&array)?));
        }
        Ok(Contiguous(if array.is_c_contiguous() { array } else { by_numpy("ascontiguousarray", &array)? }))
    }

    #[cold]
    fn mismatch(&self, array: &Bound<'_, PyUntypedArray>) -> PyResult<String> {
        let name = &self.name;
        let dtype = self.dtype.bind(array.py());
        let given = array.dtype();
        if !given.is_equiv_to(dtype) {
            return Ok(format!(
                "`{name}` was opened for {dtype}, and the array is {given}: convert it with `astype(\"{dtype}\")`"
            ));
        }
        let channels = self.shape.channels();
        let wanted = if channels == 1 { "(records,)".into() } else { format!("(records, {channels})") };
        let remedy = match *array.shape() {
            [first, _] if first == channels => "transpose it",
            _ => "reshape it, or open the engine with other `channels`",
        };
        Ok(format!(
            "`{name}` takes arrays of the shape {wanted}, and this one is {}: {remedy}",
            array.getattr("shape")?
        ))
    }

    /// An array of these results. It leaves them empty.
    #[inline]
    pub fn write<'py>(&self, py: Python<'py>, results: &mut Vec<u8>) -> PyResult<Bound<'py, PyAny>> {
        let records = results.len() / self.shape.record_bytes();
        let length = records * self.shape.record_bytes();
        if length < LEAST_HANDED_OVER {
            // SAFETY: with no data, NumPy allocates it.
            let array = unsafe { self.new_array(py, records, null_mut()) }?;
            // SAFETY: the new array has room for these records, and nothing else has seen it.
            unsafe { data(&array).copy_from_nonoverlapping(results.as_ptr(), length) };
            results.clear();
            results.shrink_to(LEAST_HANDED_OVER);
            return Ok(array.into_any());
        }
        if results.capacity() / 2 > length {
            results.shrink_to_fit();
        }
        let owner = PyArray1::from_vec(py, std::mem::take(results));
        // SAFETY: the owner holds these records, and becomes the array's base at once.
        let array = unsafe { self.new_array(py, records, owner.data().cast()) }?;
        // SAFETY: both are live arrays, and the call takes our reference to the owner.
        if unsafe { PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) } < 0 {
            return Err(PyErr::fetch(py));
        }
        Ok(array.into_any())
    }

    /// # Safety
    /// `data` is null, or holds this many records for as long as the array lives.
    #[inline]
    unsafe fn new_array<'py>(
        &self,
        py: Python<'py>,
        records: usize,
        data: *mut c_void,
    ) -> PyResult<Bound<'py, PyUntypedArray>> {
        let mut lengths = [records as npy_intp, self.shape.channels() as npy_intp];
        let axes: c_int = if self.shape.channels() == 1 { 1 } else { 2 };
        // With no data, any flag would ask for Fortran's order.
        let flags = if data.is_null() { 0 } else { NPY_ARRAY_WRITEABLE };
        let dtype = self.dtype.bind(py).clone().into_dtype_ptr();
        // SAFETY: `lengths` has every axis, the call takes our reference to the dtype, and it gives an array or null.
        unsafe {
            let class = npyffi::get_type_object(py, NpyTypes::PyArray_Type);
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                class,
                dtype,
                axes,
                lengths.as_mut_ptr(),
                null_mut(),
                data,
                flags,
                null_mut(),
            );
            Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
        }
    }
}

#[cold]
fn by_numpy<'py>(function: &str, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyUntypedArray>> {
    Ok(value.py().import("numpy")?.call_method1(function, (value,))?.cast_into()?)
}
