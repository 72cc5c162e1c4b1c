/* omnifer.Raw: the functions of omnifer.h. A handle or an address is a long. An error becomes an exception, and `out`
 * the result. Text crosses as UTF-8 bytes, since JNI's own strings use another encoding. */
%module Raw
%include "enumsimple.swg"
%javaconst(1);

%pragma(java) moduleclassmodifiers = "final class"
%pragma(java) jniclassclassmodifiers = "final class"
%pragma(java) constantsmodifiers = "interface"
%pragma(java) jniclasscode = %{
  static {
    Loader.load();
  }
%}

%{
#include "glue.h"
%}

/* How a C type, or a run of parameters, appears in JNI and in Java. */
%define APPEARS(pattern, jni_type, java_type)
%typemap(jni) pattern #jni_type
%typemap(jtype) pattern #java_type
%typemap(jstype) pattern #java_type
%typemap(javain) pattern "$javainput"
%typemap(javaout) pattern { return $jnicall; }
%enddef

/* Handles and addresses */

%define OMF_BORROWED(type)
APPEARS(type*, jlong, long)
%typemap(in) type* "$1 = ($1_ltype)(intptr_t)$input;"
%typemap(out) type* "$result = (jlong)(intptr_t)$1;"
%enddef

%define RESULT(type)
%typemap(in, numinputs = 0) type* out (type made = 0) "$1 = &made;"
%typemap(argout) type* out "$result = (jlong)(intptr_t)*$1;"
%enddef

%define OMF_HANDLE(type)
OMF_BORROWED(type)
RESULT(type*)
%enddef

#define OMF_BLOCKING(function)

OMF_HANDLE(omf_text)
OMF_HANDLE(void)
OMF_BORROWED(omf_error)
RESULT(uint64_t)
%apply long long { unsigned long long };

%typemap(out) omf_error* "if ($1) glue_throw(jenv, $1);"
%typemap(out) omf_error* omf_error_create "$result = (jlong)(intptr_t)$1;"

/* Text and arrays */

%define LENT(pattern, Element, element)
APPEARS(pattern, j##element##Array, element[])
%typemap(freearg) pattern "if ($1) (*jenv)->Release" #Element "ArrayElements(jenv, $input, (j" #element "*)$1, JNI_ABORT);"
%enddef

%define ARRAY(pattern, Element, element)
LENT(pattern, Element, element)
%typemap(in) pattern {
  $1 = $input ? ($1_ltype)(*jenv)->Get##Element##ArrayElements(jenv, $input, NULL) : NULL;
  if ($input && !$1) return $null;
}
%enddef

%define SIZED_ARRAY(pattern, Element, element)
LENT(pattern, Element, element)
%typemap(javain) pattern "java.util.Objects.requireNonNull($javainput)"
%typemap(in) pattern {
  $2 = (size_t)(*jenv)->GetArrayLength(jenv, $input);
  $1 = ($1_ltype)(*jenv)->Get##Element##ArrayElements(jenv, $input, NULL);
  if (!$1) return $null;
}
%enddef

ARRAY(const int64_t* strides, Long, long)
SIZED_ARRAY((const int64_t* shape, size_t rank), Long, long)
SIZED_ARRAY((const void* bytes, size_t size), Byte, byte)
SIZED_ARRAY((const char* bytes, size_t size), Byte, byte)

ARRAY(const char*, Byte, byte)
%typemap(jstype) const char* "String"
%typemap(javain) const char* "Text.encode($javainput)"
%typemap(javaout) const char* { return Text.decode($jnicall); }
%typemap(out) const char* "$result = glue_bytes(jenv, $1, strlen($1));"

APPEARS(const char* omf_tensor_string, jbyteArray, byte[])
%typemap(out) const char* omf_tensor_string "$result = glue_bytes(jenv, $1, omf_tensor_string_size(arg1, arg2));"

/* Callbacks. The library holds a global reference until it calls `release`, which it does not if it fails. */

%define HELD(pattern, java_type, reference)
APPEARS(pattern, jobject, java_type)
%typemap(freearg) pattern "if (result) (*jenv)->DeleteGlobalRef(jenv, reference);"
%enddef

HELD((omf_release_callback release, void* user_data), Object, $2)
%typemap(in) (omf_release_callback release, void* user_data) {
  $1 = $input ? glue_release : NULL;
  $2 = (*jenv)->NewGlobalRef(jenv, $input);
}

#define OPERATOR (omf_operator_callback shape_rule, omf_operator_callback compute, omf_release_callback release, void* user_data)
HELD(OPERATOR, Callback, $4)
%typemap(in) OPERATOR {
  $1 = glue_shape_rule;
  $2 = glue_compute;
  $3 = glue_release;
  $4 = (*jenv)->NewGlobalRef(jenv, $input);
}

APPEARS((omf_log_callback log, void* user_data), jobject, Callback)
%typemap(in) (omf_log_callback log, void* user_data) {
  $1 = $input ? glue_log : NULL;
  $2 = (*jenv)->NewGlobalRef(jenv, $input);
}
%typemap(freearg) (omf_log_callback log, void* user_data) "glue_replace_logger(jenv, $2);"

/* A run stops when the thread that made this call, and then executes it, is interrupted. */
%typemap(in, numinputs = 0) (omf_poll_callback poll, void* user_data) {
  $1 = glue_is_interrupted;
  $2 = jenv;
}

%include "omnifer.i"

/* What Java cannot do itself. */

%typemap(in, numinputs = 0) JNIEnv* env "$1 = jenv;"
%include "glue.h"
