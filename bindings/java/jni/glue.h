/* What the generated wrapper needs of JNI, and what Java needs of C. */
#pragma once

#ifndef SWIG
#include <jni.h>
#include <string.h>

/* The wrapper is not linked to libomnifer, so that library.c can choose the copy. The generated pointers.h turns each
 * function's declaration into that of a pointer. */
#ifndef OMF_API
#define OMF_API extern
#endif
#include "pointers.h"
/* This must come second. */
#include "omnifer.h"

/* The JVM unloads the wrapper with its class loader, when libomnifer may still hold its callbacks. */
void glue_stay_loaded(void);

/* Releases the error. */
void glue_throw(JNIEnv* env, omf_error* error);
jbyteArray glue_bytes(JNIEnv* env, const char* bytes, size_t size);

/* For these `user_data` is a global reference, which for all but the first is to a Callback. */
void glue_release(void* user_data);
omf_error* glue_shape_rule(void* user_data, omf_call* call);
omf_error* glue_compute(void* user_data, omf_call* call);
void glue_log(void* user_data, omf_log_level level, const char* message);
/* Deletes the reference that was given last time. */
void glue_replace_logger(JNIEnv* env, void* user_data);
/* `user_data` is the running thread's JNIEnv. */
int glue_is_interrupted(void* user_data);
#endif

/* Each of these two returns "" or the reason for its failure. */
const char* glue_bind_loaded(const char* name);
const char* glue_bind_file(const char* path);
/* The first function that the library lacks, or "". */
const char* glue_missing_function(void);

const char* glue_text_at(void* data);
void* glue_buffer_address(JNIEnv* env, jobject buffer);
jobject glue_buffer_over(JNIEnv* env, void* data, int size);
/* `array` is of any primitive type, and `size` counts bytes. */
void glue_read_array(JNIEnv* env, jobject array, void* data, size_t size);
void glue_fill_array(JNIEnv* env, jobject array, void* data, size_t size);
