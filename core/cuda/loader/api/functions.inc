// Declares a pointer for each function of the list that OMF_LIST names.
// NOLINTBEGIN: NVIDIA's names
#define OMF_FUNCTION(result, name, suffix, parameters) result(*name) parameters = nullptr;
#include "cuda/loader/api/expand.inc"
// NOLINTEND
