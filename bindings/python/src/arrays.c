// NumPy arrays as tensors and tensors as arrays, with no copy.
#include "glue.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

// C's long and long long are distinct types to NumPy even where they have one size. The first row of a type is its own.
static const struct {
  omf_dtype dtype;
  int number;
} kTypes[] = {
    {OMF_FLOAT32, NPY_FLOAT32}, {OMF_INT64, NPY_INT64},      {OMF_FLOAT16, NPY_FLOAT16}, {OMF_INT32, NPY_INT32},
    {OMF_BOOL, NPY_BOOL},       {OMF_UINT8, NPY_UINT8},      {OMF_INT8, NPY_INT8},       {OMF_FLOAT64, NPY_FLOAT64},
    {OMF_UINT16, NPY_UINT16},   {OMF_INT16, NPY_INT16},      {OMF_UINT32, NPY_UINT32},   {OMF_UINT64, NPY_UINT64},
    {OMF_INT64, NPY_LONGLONG},  {OMF_UINT64, NPY_ULONGLONG},
};
enum { kTypeCount = sizeof kTypes / sizeof kTypes[0] };

int glue_import_numpy(void) { return _import_array(); }

// The array is aligned, and in the machine's byte order.
static int borrow(PyArrayObject* array, omf_dtype dtype, omf_value** out) {
  int64_t shape[GLUE_MAX_RANK], strides[GLUE_MAX_RANK];
  int rank = PyArray_NDIM(array);
  int row_major = PyArray_IS_C_CONTIGUOUS(array);
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = PyArray_DIM(array, axis);
    if (!row_major) strides[axis] = PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array);
  }
  if (glue_check(omf_tensor_wrap(dtype, shape, (size_t)rank, row_major ? NULL : strides, PyArray_DATA(array), "cpu",
                                 glue_release_object, array, out)) < 0) {
    return -1;
  }
  Py_INCREF((PyObject*)array);
  return 1;
}

int glue_try_borrow(PyObject* object, omf_value** out) {
  PyArrayObject* array = (PyArrayObject*)object;
  if (!PyArray_Check(object) || !PyArray_ISBEHAVED_RO(array)) return 0;
  for (int row = 0; row < kTypeCount; ++row) {
    if (kTypes[row].number == PyArray_TYPE(array)) return borrow(array, kTypes[row].dtype, out);
  }
  return 0;
}

PyObject* glue_borrow_array(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyArrayObject* array;
  int dtype;
  omf_value* value = NULL;
  if (!PyArg_ParseTuple(arguments, "O!i", &PyArray_Type, &array, &dtype)) return NULL;
  return borrow(array, (omf_dtype)dtype, &value) < 0 ? NULL : glue_own_omf_value(value);
}

// An array over the host tensor in `handle`, or over its bytes if `flat`. Takes over a reference to `type`.
static PyObject* view(PyObject* handle, const omf_value* value, PyArray_Descr* type, int flat) {
  npy_intp shape[GLUE_MAX_RANK] = {(npy_intp)omf_tensor_byte_size(value)}, strides[GLUE_MAX_RANK] = {1};
  size_t rank = flat ? 1 : omf_tensor_rank(value);
  if (rank > GLUE_MAX_RANK) {
    Py_DECREF((PyObject*)type);
    return PyErr_Format(PyExc_ValueError, "NumPy cannot hold a tensor of %zu axes", rank);
  }
  for (size_t axis = 0; axis < rank && !flat; ++axis) {
    shape[axis] = (npy_intp)omf_tensor_dim(value, axis);
    strides[axis] = (npy_intp)omf_tensor_stride(value, axis) * PyDataType_ELSIZE(type);
  }
  if (omf_tensor_count(value) == 0) return PyArray_Empty((int)rank, shape, type, 0);
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, type, (int)rank, shape, strides, omf_tensor_data(value),
                                         NPY_ARRAY_WRITEABLE, NULL);
  if (!array) return NULL;
  Py_INCREF(handle);
  if (PyArray_SetBaseObject((PyArrayObject*)array, handle) < 0) Py_CLEAR(array);
  return array;
}

PyObject* glue_view_tensor(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject *handle, *type;
  int flat;
  if (!PyArg_ParseTuple(arguments, "OO!p", &handle, &PyArrayDescr_Type, &type, &flat)) return NULL;
  const omf_value* value = PyCapsule_GetPointer(handle, "omf_value");
  if (!value) return NULL;
  Py_INCREF(type);
  return view(handle, value, (PyArray_Descr*)type, flat);
}

PyObject* glue_to_python(omf_value* value, PyObject* convert) {
  PyObject* handle = glue_own_omf_value(value);
  if (!handle) return NULL;
  omf_dtype dtype = omf_value_kind(value) == OMF_TENSOR ? omf_tensor_dtype(value) : OMF_UNDEFINED;
  int row = 0;
  while (row < kTypeCount && kTypes[row].dtype != dtype) ++row;
  PyObject* result = row < kTypeCount && strcmp(omf_tensor_device(value), "cpu") == 0
                         ? view(handle, value, PyArray_DescrFromType(kTypes[row].number), 0)
                         : PyObject_CallFunctionObjArgs(convert, handle, NULL);
  Py_DECREF(handle);
  return result;
}
