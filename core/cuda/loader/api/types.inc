// Declares the types of the list that OMF_LIST names.
// NOLINTBEGIN: NVIDIA's names and layouts
#define OMF_HANDLE(name) using name = struct name##_opaque*;
#define OMF_ALIAS(name, ...) using name = __VA_ARGS__;
#define OMF_ENUM(name) enum name : int {
#define OMF_VALUE(name, number) name = number,
#define OMF_STRUCT(name, alignment) struct alignas(alignment) name {
#define OMF_FIELD(type, name) type name;
#define OMF_ARRAY(type, name, count) type name[count];
#define OMF_MEMBER(type, name, path) type name;
#define OMF_RESERVED(name, bytes) unsigned char name[bytes];
#define OMF_END };
#include "cuda/loader/api/expand.inc"
// NOLINTEND
