/* What every SWIG binding shares. A language's own interface file includes this one last, after it has defined:
 *
 *   OMF_HANDLE(type)          typemaps for an owned handle: `type*`, `const type*` and `type** out`.
 *                             Its release function is type##_release.
 *   OMF_BORROWED(type)        typemaps for a handle that is only ever lent.
 *   OMF_BLOCKING(function)    whatever a function needs that may take long or call back on another thread.
 *
 * and typemaps for the remaining patterns of the header:
 *
 *   omf_error* (returned)     omf_text** out     uint64_t* out     void** out     const char*
 *   void* data                void* managed      const int64_t* strides
 *   (const int64_t* shape, size_t rank)     (const void* bytes, size_t size)     (const char* bytes, size_t size)
 *   each callback with its void* user_data
 */

%{
#include "omnifer.h"
%}

/* Not stdint.i: its typedefs put casts to long long* into the wrapper, where int64_t may be long. */
%apply long long { int64_t };
%apply unsigned long long { uint64_t };

#define OMF_API

OMF_HANDLE(omf_value)
OMF_HANDLE(omf_options)
OMF_HANDLE(omf_session)
OMF_HANDLE(omf_run)
OMF_HANDLE(omf_generator)
OMF_HANDLE(omf_generation)

OMF_BORROWED(omf_port)
OMF_BORROWED(omf_call)

OMF_BLOCKING(omf_set_log_callback)
OMF_BLOCKING(omf_add_cuda_path)
OMF_BLOCKING(omf_devices)
OMF_BLOCKING(omf_doctor)
OMF_BLOCKING(omf_intake_stream)
OMF_BLOCKING(omf_intake_wait)
OMF_BLOCKING(omf_tensor_create)
OMF_BLOCKING(omf_tensor_copy_to)
OMF_BLOCKING(omf_tensor_copy_from)
OMF_BLOCKING(omf_options_set_weight)
OMF_BLOCKING(omf_options_load_operators)
OMF_BLOCKING(omf_inspect)
OMF_BLOCKING(omf_compile)
OMF_BLOCKING(omf_session_open)
OMF_BLOCKING(omf_session_open_bytes)
OMF_BLOCKING(omf_session_placement)
OMF_BLOCKING(omf_session_statistics)
OMF_BLOCKING(omf_session_profile)
OMF_BLOCKING(omf_session_trim)
OMF_BLOCKING(omf_run_execute)
OMF_BLOCKING(omf_run_start)
OMF_BLOCKING(omf_run_wait)
OMF_BLOCKING(omf_run_warm_up)
OMF_BLOCKING(omf_generator_open)
OMF_BLOCKING(omf_generator_encode)
OMF_BLOCKING(omf_generator_decode)
OMF_BLOCKING(omf_generation_start)
OMF_BLOCKING(omf_generation_advance)

%include "omnifer.h"
