// The body of a `bind(library, table)` for the list that OMF_LIST names.
Binder binder{library};
#define OMF_FUNCTION(result, name, suffix, parameters) binder.bind(table.name, #name #suffix, true);
#define OMF_OPTIONAL_FUNCTION(result, name, suffix, parameters) binder.bind(table.name, #name #suffix, false);
#include "cuda/loader/api/expand.inc"
#undef OMF_LIST
return binder.missing;
