// Expands the list that OMF_LIST names in the global namespace, where the names of its types are NVIDIA's.
#define OMF_SPELL(name) #name

#define OMF_HANDLE(name) static_assert(std::is_pointer_v<name>);
#define OMF_ALIAS(name, ...) static_assert(std::is_same_v<name, __VA_ARGS__>);
#define OMF_ENUM(name)        \
  namespace check_##name {    \
  using Theirs = name;        \
  static_assert(std::is_enum_v<name> && sizeof(name) == sizeof(int));
#define OMF_VALUE(name, number) static_assert(std::is_same_v<decltype(name), Theirs> && name == (number));
#define OMF_STRUCT(name, alignment) \
  namespace check_##name {          \
  using Theirs = name;              \
  using Ours = omnifer::cuda::name; \
  static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) >= alignof(Theirs));
#define OMF_MEMBER(type, name, path)                                                                  \
  static_assert(std::is_same_v<std::remove_reference_t<decltype(std::declval<Theirs>().path)>, type>); \
  static_assert(offsetof(Ours, name) == offsetof(Theirs, path));
#define OMF_FIELD(type, name) OMF_MEMBER(type, name, name)
#define OMF_ARRAY(type, name, count) OMF_MEMBER(type[count], name, name)
#define OMF_END }
// NVIDIA's macro of the plain name, where there is one, expands to the symbol that a linker would take.
#define OMF_FUNCTION(result, name, suffix, parameters)              \
  static_assert(std::is_same_v<decltype(name), result parameters>); \
  static_assert(std::string_view(OMF_SPELL(name)) == #name #suffix, "the wrong suffix for " #name);
#define OMF_EARLIER_FUNCTION(result, name, suffix, parameters, version) \
  static_assert(std::is_same_v<PFN_##name##_##version, result(*) parameters>);
#include "cuda/loader/api/expand.inc"
#undef OMF_LIST
