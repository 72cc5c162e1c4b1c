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

// ---- Convolutions ----

OMF_HANDLE(cudnnTensorDescriptor_t)
OMF_HANDLE(cudnnFilterDescriptor_t)
OMF_HANDLE(cudnnConvolutionDescriptor_t)
OMF_HANDLE(cudnnActivationDescriptor_t)

OMF_ENUM(cudnnDataType_t)
  OMF_VALUE(CUDNN_DATA_FLOAT, 0)
  OMF_VALUE(CUDNN_DATA_HALF, 2)
OMF_END
OMF_ENUM(cudnnTensorFormat_t)
  OMF_VALUE(CUDNN_TENSOR_NHWC, 1)
OMF_END
OMF_ENUM(cudnnConvolutionMode_t)
  OMF_VALUE(CUDNN_CROSS_CORRELATION, 1)
OMF_END
OMF_ENUM(cudnnMathType_t)
  OMF_VALUE(CUDNN_TENSOR_OP_MATH, 1)
  OMF_VALUE(CUDNN_FMA_MATH, 3)
OMF_END
OMF_ENUM(cudnnConvolutionFwdAlgo_t)
  OMF_VALUE(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1)
OMF_END
OMF_ENUM(cudnnActivationMode_t)
  OMF_VALUE(CUDNN_ACTIVATION_RELU, 1)
  OMF_VALUE(CUDNN_ACTIVATION_IDENTITY, 5)
OMF_END
OMF_ENUM(cudnnNanPropagation_t)
  OMF_VALUE(CUDNN_PROPAGATE_NAN, 1)
OMF_END

OMF_FUNCTION(cudnnStatus_t, cudnnCreateTensorDescriptor, , (cudnnTensorDescriptor_t* tensor))
OMF_FUNCTION(cudnnStatus_t, cudnnSetTensor4dDescriptor, ,
             (cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format, cudnnDataType_t type, int n, int c, int h, int w))
OMF_FUNCTION(cudnnStatus_t, cudnnDestroyTensorDescriptor, , (cudnnTensorDescriptor_t tensor))
OMF_FUNCTION(cudnnStatus_t, cudnnCreateFilterDescriptor, , (cudnnFilterDescriptor_t* filter))
OMF_FUNCTION(cudnnStatus_t, cudnnSetFilter4dDescriptor, ,
             (cudnnFilterDescriptor_t filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k, int c, int h, int w))
OMF_FUNCTION(cudnnStatus_t, cudnnDestroyFilterDescriptor, , (cudnnFilterDescriptor_t filter))
OMF_FUNCTION(cudnnStatus_t, cudnnCreateConvolutionDescriptor, , (cudnnConvolutionDescriptor_t* window))
OMF_FUNCTION(cudnnStatus_t, cudnnSetConvolution2dDescriptor, ,
             (cudnnConvolutionDescriptor_t window, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h,
              int dilation_w, cudnnConvolutionMode_t mode, cudnnDataType_t compute))
OMF_FUNCTION(cudnnStatus_t, cudnnSetConvolutionGroupCount, , (cudnnConvolutionDescriptor_t window, int groups))
OMF_FUNCTION(cudnnStatus_t, cudnnSetConvolutionMathType, , (cudnnConvolutionDescriptor_t window, cudnnMathType_t math))
OMF_FUNCTION(cudnnStatus_t, cudnnDestroyConvolutionDescriptor, , (cudnnConvolutionDescriptor_t window))
OMF_FUNCTION(cudnnStatus_t, cudnnCreateActivationDescriptor, , (cudnnActivationDescriptor_t* activation))
OMF_FUNCTION(cudnnStatus_t, cudnnSetActivationDescriptor, ,
             (cudnnActivationDescriptor_t activation, cudnnActivationMode_t mode, cudnnNanPropagation_t nan, double limit))
OMF_FUNCTION(cudnnStatus_t, cudnnDestroyActivationDescriptor, , (cudnnActivationDescriptor_t activation))
OMF_FUNCTION(cudnnStatus_t, cudnnGetConvolutionForwardWorkspaceSize, ,
             (cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t filter,
              cudnnConvolutionDescriptor_t window, cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
              size_t* bytes))
OMF_FUNCTION(cudnnStatus_t, cudnnConvolutionForward, ,
             (cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_tensor, const void* x,
              cudnnFilterDescriptor_t filter, const void* w, cudnnConvolutionDescriptor_t window,
              cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t workspace_bytes, const void* beta,
              cudnnTensorDescriptor_t y_tensor, void* y))
OMF_FUNCTION(cudnnStatus_t, cudnnConvolutionBiasActivationForward, ,
             (cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_tensor, const void* x,
              cudnnFilterDescriptor_t filter, const void* w, cudnnConvolutionDescriptor_t window,
              cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t workspace_bytes, const void* z_scale,
              cudnnTensorDescriptor_t z_tensor, const void* z, cudnnTensorDescriptor_t bias_tensor, const void* bias,
              cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t y_tensor, void* y))

// NOLINTEND
