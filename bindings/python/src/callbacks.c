// Calls from the library into Python.
#include "glue.h"

void glue_release_object(void* user_data) {
  if (!Py_IsInitialized()) return;  // Another language's runtime may outlive the interpreter.
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF((PyObject*)user_data);
  PyGILState_Release(state);
}

void glue_log(void* user_data, omf_log_level level, const char* message) {
  if (!Py_IsInitialized()) return;
  PyGILState_STATE state = PyGILState_Ensure();
  // A destructor may log while an exception is on its way.
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* result = PyObject_CallFunction(user_data, "iN", (int)level, glue_decode(message));
  if (!result) PyErr_WriteUnraisable(user_data);
  Py_XDECREF(result);
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(state);
}

// The method returns None, or the code and the message of its failure.
static omf_error* call_operator(PyObject* adapter, const char* method, omf_call* call) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject* result = PyObject_CallMethod(adapter, method, "N", PyCapsule_New(call, "omf_call", NULL));
  omf_error* error = NULL;
  int code;
  const char* message;
  if (result && result != Py_None && PyArg_ParseTuple(result, "iy", &code, &message)) {
    error = omf_error_create((omf_code)code, message);
  } else if (PyErr_Occurred()) {
    // Ctrl-C cannot pass through the engine, so the run is cancelled and the signal raised anew.
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    PyErr_Clear();
    error = omf_error_create(OMF_CANCELLED, "a custom operator was interrupted");
  }
  Py_XDECREF(result);
  PyGILState_Release(state);
  return error;
}

omf_error* glue_shape_rule(void* user_data, omf_call* call) { return call_operator(user_data, "shape_rule", call); }

omf_error* glue_compute(void* user_data, omf_call* call) { return call_operator(user_data, "compute", call); }
