/* Stands in for a libomnifer that is older than a language's package. */
#include <omnifer.h>

int omf_abi_version(void) { return 0; }
const char* omf_version(void) { return "0.0.0"; }
const char* omf_library_path(void) { return "old/libomnifer.so"; }
