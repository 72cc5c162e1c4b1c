// What Omnifer uses of NVRTC (nvrtc.h). expand.inc explains the entries.
// NOLINTBEGIN: NVIDIA's names

OMF_HANDLE(nvrtcProgram)

OMF_ENUM(nvrtcResult)
  OMF_VALUE(NVRTC_SUCCESS, 0)
  OMF_VALUE(NVRTC_ERROR_OUT_OF_MEMORY, 1)
  OMF_VALUE(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)
OMF_END

OMF_FUNCTION(const char*, nvrtcGetErrorString, , (nvrtcResult result))
OMF_FUNCTION(nvrtcResult, nvrtcVersion, , (int* major, int* minor))
OMF_FUNCTION(nvrtcResult, nvrtcGetNumSupportedArchs, , (int* count))
OMF_FUNCTION(nvrtcResult, nvrtcGetSupportedArchs, , (int* architectures))
OMF_FUNCTION(nvrtcResult, nvrtcCreateProgram, ,
             (nvrtcProgram* program, const char* text, const char* name, int header_count, const char* const* headers,
              const char* const* header_names))
OMF_FUNCTION(nvrtcResult, nvrtcDestroyProgram, , (nvrtcProgram* program))
OMF_FUNCTION(nvrtcResult, nvrtcCompileProgram, , (nvrtcProgram program, int option_count, const char* const* options))
OMF_FUNCTION(nvrtcResult, nvrtcGetProgramLogSize, , (nvrtcProgram program, size_t* bytes))
OMF_FUNCTION(nvrtcResult, nvrtcGetProgramLog, , (nvrtcProgram program, char* log))
OMF_FUNCTION(nvrtcResult, nvrtcGetCUBINSize, , (nvrtcProgram program, size_t* bytes))
OMF_FUNCTION(nvrtcResult, nvrtcGetCUBIN, , (nvrtcProgram program, char* cubin))
OMF_FUNCTION(nvrtcResult, nvrtcGetPTXSize, , (nvrtcProgram program, size_t* bytes))
OMF_FUNCTION(nvrtcResult, nvrtcGetPTX, , (nvrtcProgram program, char* ptx))

// NOLINTEND
