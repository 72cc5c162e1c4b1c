// What Omnifer uses of cuDNN 9 (cudnn.h). expand.inc explains the entries. A cudaStream_t is a CUstream.
// NOLINTBEGIN: NVIDIA's names

OMF_HANDLE(cudnnHandle_t)

OMF_ENUM(cudnnStatus_t)
  OMF_VALUE(CUDNN_STATUS_SUCCESS, 0)
  OMF_VALUE(CUDNN_STATUS_NOT_SUPPORTED, 3000)
  OMF_VALUE(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 4003)
  OMF_VALUE(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)
OMF_END

OMF_FUNCTION(size_t, cudnnGetVersion, , ())
OMF_FUNCTION(size_t, cudnnGetCudartVersion, , ())
OMF_FUNCTION(const char*, cudnnGetErrorString, , (cudnnStatus_t status))
OMF_FUNCTION(void, cudnnGetLastErrorString, , (char* message, size_t size))
OMF_FUNCTION(cudnnStatus_t, cudnnCreate, , (cudnnHandle_t* handle))
OMF_FUNCTION(cudnnStatus_t, cudnnDestroy, , (cudnnHandle_t handle))
OMF_FUNCTION(cudnnStatus_t, cudnnSetStream, , (cudnnHandle_t handle, CUstream stream))

// NOLINTEND
