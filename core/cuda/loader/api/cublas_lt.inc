// What Omnifer uses of cuBLASLt (cublasLt.h). expand.inc explains the entries. A cudaStream_t is a CUstream.
// NOLINTBEGIN: NVIDIA's names

OMF_HANDLE(cublasLtHandle_t)

OMF_ENUM(cublasStatus_t)
  OMF_VALUE(CUBLAS_STATUS_SUCCESS, 0)
  OMF_VALUE(CUBLAS_STATUS_ALLOC_FAILED, 3)
  OMF_VALUE(CUBLAS_STATUS_NOT_SUPPORTED, 15)
OMF_END

OMF_FUNCTION(size_t, cublasLtGetVersion, , ())
OMF_FUNCTION(const char*, cublasLtGetStatusName, , (cublasStatus_t status))
OMF_FUNCTION(cublasStatus_t, cublasLtCreate, , (cublasLtHandle_t* handle))
OMF_FUNCTION(cublasStatus_t, cublasLtDestroy, , (cublasLtHandle_t handle))

// NOLINTEND
