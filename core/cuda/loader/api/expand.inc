// Expands the list that OMF_LIST names, with nothing for each kind of entry that the includer has not defined.
//
// A list declares what Omnifer uses of one NVIDIA library, under NVIDIA's names. It drives the declarations, the
// loading, and the test that holds every entry against NVIDIA's headers, so a new entry needs no other change.
//
//   OMF_HANDLE(name)                            an opaque pointer
//   OMF_ALIAS(name, type)                       a typedef
//   OMF_ENUM(name) ... OMF_END                  with OMF_VALUE(name, number) for the values that we use
//   OMF_STRUCT(name, alignment) ... OMF_END     with, in order:
//     OMF_FIELD(type, name)
//     OMF_ARRAY(type, name, count)
//     OMF_MEMBER(type, name, path)              what NVIDIA's struct holds at `path`, as in a union
//     OMF_RESERVED(name, bytes)                 bytes that stay zero
//   OMF_FUNCTION(result, name, suffix, (parameters))
//       The exported symbol is the name and the suffix, which is `_v2` or the like, or empty.
//   OMF_OPTIONAL_FUNCTION(result, name, suffix, (parameters))
//       The same, but null where the library is too old to have it.
//   OMF_EARLIER_FUNCTION(result, name, suffix, (parameters), version)
//       A driver function whose name newer headers give to a successor that CUDA 12.0 lacks. `version` ends the name
//       of its typedef in cudaTypedefs.h.

#ifndef OMF_HANDLE
#define OMF_HANDLE(...)
#endif
#ifndef OMF_ALIAS
#define OMF_ALIAS(...)
#endif
#ifndef OMF_ENUM
#define OMF_ENUM(...)
#endif
#ifndef OMF_VALUE
#define OMF_VALUE(...)
#endif
#ifndef OMF_STRUCT
#define OMF_STRUCT(...)
#endif
#ifndef OMF_FIELD
#define OMF_FIELD(...)
#endif
#ifndef OMF_ARRAY
#define OMF_ARRAY(...)
#endif
#ifndef OMF_MEMBER
#define OMF_MEMBER(...)
#endif
#ifndef OMF_RESERVED
#define OMF_RESERVED(...)
#endif
#ifndef OMF_FUNCTION
#define OMF_FUNCTION(...)
#endif
#ifndef OMF_OPTIONAL_FUNCTION
#define OMF_OPTIONAL_FUNCTION OMF_FUNCTION
#endif
#ifndef OMF_EARLIER_FUNCTION
#define OMF_EARLIER_FUNCTION(result, name, suffix, parameters, version) OMF_FUNCTION(result, name, suffix, parameters)
#endif
#ifndef OMF_END
#define OMF_END
#endif

#include OMF_LIST

#undef OMF_HANDLE
#undef OMF_ALIAS
#undef OMF_ENUM
#undef OMF_VALUE
#undef OMF_STRUCT
#undef OMF_FIELD
#undef OMF_ARRAY
#undef OMF_MEMBER
#undef OMF_RESERVED
#undef OMF_FUNCTION
#undef OMF_OPTIONAL_FUNCTION
#undef OMF_EARLIER_FUNCTION
#undef OMF_END
