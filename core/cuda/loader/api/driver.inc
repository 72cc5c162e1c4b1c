// What Omnifer uses of the CUDA driver (cuda.h). expand.inc explains the entries.
// NOLINTBEGIN: NVIDIA's names

OMF_ALIAS(CUdevice, int)
OMF_ALIAS(CUdeviceptr, unsigned long long)
OMF_HANDLE(CUcontext)
OMF_HANDLE(CUstream)
OMF_HANDLE(CUevent)
OMF_HANDLE(CUmodule)
OMF_HANDLE(CUfunction)
OMF_HANDLE(CUkernel)
OMF_HANDLE(CUmemoryPool)
OMF_HANDLE(CUgraph)
OMF_HANDLE(CUgraphNode)
OMF_HANDLE(CUgraphExec)

OMF_ENUM(CUresult)
  OMF_VALUE(CUDA_SUCCESS, 0)
  OMF_VALUE(CUDA_ERROR_INVALID_VALUE, 1)
  OMF_VALUE(CUDA_ERROR_OUT_OF_MEMORY, 2)
  OMF_VALUE(CUDA_ERROR_NOT_INITIALIZED, 3)
  OMF_VALUE(CUDA_ERROR_DEINITIALIZED, 4)
  OMF_VALUE(CUDA_ERROR_STUB_LIBRARY, 34)
  OMF_VALUE(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)
  OMF_VALUE(CUDA_ERROR_NO_DEVICE, 100)
  OMF_VALUE(CUDA_ERROR_NOT_READY, 600)
  OMF_VALUE(CUDA_ERROR_NOT_SUPPORTED, 801)
  OMF_VALUE(CUDA_ERROR_SYSTEM_NOT_READY, 802)
  OMF_VALUE(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)
  OMF_VALUE(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)
OMF_END

OMF_FUNCTION(CUresult, cuInit, , (unsigned flags))
OMF_FUNCTION(CUresult, cuDriverGetVersion, , (int* version))
OMF_FUNCTION(CUresult, cuGetErrorName, , (CUresult result, const char** name))
OMF_FUNCTION(CUresult, cuGetErrorString, , (CUresult result, const char** text))

// ---- Devices and contexts ----

OMF_ENUM(CUdevice_attribute)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)
  OMF_VALUE(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)
OMF_END
OMF_ENUM(CUcomputemode)
  OMF_VALUE(CU_COMPUTEMODE_PROHIBITED, 2)
OMF_END

OMF_FUNCTION(CUresult, cuDeviceGetCount, , (int* count))
OMF_FUNCTION(CUresult, cuDeviceGet, , (CUdevice* device, int ordinal))
OMF_FUNCTION(CUresult, cuDeviceGetName, , (char* name, int size, CUdevice device))
OMF_FUNCTION(CUresult, cuDeviceGetAttribute, , (int* value, CUdevice_attribute attribute, CUdevice device))
OMF_FUNCTION(CUresult, cuDeviceTotalMem, _v2, (size_t* bytes, CUdevice device))
OMF_FUNCTION(CUresult, cuDevicePrimaryCtxRetain, , (CUcontext* context, CUdevice device))
OMF_FUNCTION(CUresult, cuDevicePrimaryCtxRelease, _v2, (CUdevice device))
OMF_FUNCTION(CUresult, cuCtxPushCurrent, _v2, (CUcontext context))
OMF_FUNCTION(CUresult, cuCtxPopCurrent, _v2, (CUcontext* context))
OMF_FUNCTION(CUresult, cuCtxGetCurrent, , (CUcontext* context))
OMF_FUNCTION(CUresult, cuCtxSynchronize, , ())
OMF_OPTIONAL_FUNCTION(CUresult, cuCtxRecordEvent, , (CUcontext context, CUevent event))

// ---- Memory ----

OMF_ENUM(CUmemAllocationType)
  OMF_VALUE(CU_MEM_ALLOCATION_TYPE_PINNED, 1)
OMF_END
OMF_ENUM(CUmemAllocationHandleType)
  OMF_VALUE(CU_MEM_HANDLE_TYPE_NONE, 0)
OMF_END
OMF_ENUM(CUmemLocationType)
  OMF_VALUE(CU_MEM_LOCATION_TYPE_DEVICE, 1)
OMF_END
OMF_ENUM(CUmemPool_attribute)
  OMF_VALUE(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)
  OMF_VALUE(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 5)
OMF_END
OMF_ENUM(CUpointer_attribute)
  OMF_VALUE(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)
  OMF_VALUE(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)
OMF_END
OMF_STRUCT(CUmemLocation, 4)
  OMF_FIELD(CUmemLocationType, type)
  OMF_FIELD(int, id)
OMF_END
OMF_STRUCT(CUmemPoolProps, 8)
  OMF_FIELD(CUmemAllocationType, allocType)
  OMF_FIELD(CUmemAllocationHandleType, handleTypes)
  OMF_FIELD(CUmemLocation, location)
  OMF_RESERVED(reserved, 72)
OMF_END

OMF_FUNCTION(CUresult, cuMemGetInfo, _v2, (size_t* free, size_t* total))
OMF_FUNCTION(CUresult, cuMemAlloc, _v2, (CUdeviceptr* address, size_t bytes))
OMF_FUNCTION(CUresult, cuMemFree, _v2, (CUdeviceptr address))
OMF_FUNCTION(CUresult, cuMemHostAlloc, , (void** address, size_t bytes, unsigned flags))
OMF_FUNCTION(CUresult, cuMemHostGetDevicePointer, _v2, (CUdeviceptr* address, void* host, unsigned flags))
OMF_FUNCTION(CUresult, cuMemFreeHost, , (void* address))
OMF_FUNCTION(CUresult, cuMemPoolCreate, , (CUmemoryPool* pool, const CUmemPoolProps* properties))
OMF_FUNCTION(CUresult, cuMemPoolSetAttribute, , (CUmemoryPool pool, CUmemPool_attribute attribute, void* value))
OMF_FUNCTION(CUresult, cuMemPoolTrimTo, , (CUmemoryPool pool, size_t bytes))
OMF_FUNCTION(CUresult, cuMemAllocFromPoolAsync, , (CUdeviceptr* address, size_t bytes, CUmemoryPool pool, CUstream stream))
OMF_FUNCTION(CUresult, cuMemFreeAsync, , (CUdeviceptr address, CUstream stream))
OMF_FUNCTION(CUresult, cuPointerGetAttribute, , (void* value, CUpointer_attribute attribute, CUdeviceptr address))
OMF_FUNCTION(CUresult, cuMemcpyAsync, , (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))
OMF_FUNCTION(CUresult, cuMemcpyHtoDAsync, _v2, (CUdeviceptr to, const void* from, size_t bytes, CUstream stream))
OMF_FUNCTION(CUresult, cuMemcpyDtoHAsync, _v2, (void* to, CUdeviceptr from, size_t bytes, CUstream stream))
OMF_FUNCTION(CUresult, cuMemcpyDtoDAsync, _v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))
OMF_FUNCTION(CUresult, cuMemsetD8Async, , (CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream))

// ---- Streams and events ----

OMF_ENUM(CUstream_flags)
  OMF_VALUE(CU_STREAM_NON_BLOCKING, 1)
OMF_END
OMF_ENUM(CUevent_flags)
  OMF_VALUE(CU_EVENT_DEFAULT, 0)
  OMF_VALUE(CU_EVENT_BLOCKING_SYNC, 1)
  OMF_VALUE(CU_EVENT_DISABLE_TIMING, 2)
OMF_END

OMF_FUNCTION(CUresult, cuStreamCreate, , (CUstream* stream, unsigned flags))
OMF_FUNCTION(CUresult, cuStreamDestroy, _v2, (CUstream stream))
OMF_FUNCTION(CUresult, cuStreamQuery, , (CUstream stream))
OMF_FUNCTION(CUresult, cuStreamSynchronize, , (CUstream stream))
OMF_FUNCTION(CUresult, cuStreamWaitEvent, , (CUstream stream, CUevent event, unsigned flags))
OMF_FUNCTION(CUresult, cuEventCreate, , (CUevent* event, unsigned flags))
OMF_FUNCTION(CUresult, cuEventDestroy, _v2, (CUevent event))
OMF_FUNCTION(CUresult, cuEventRecord, , (CUevent event, CUstream stream))
OMF_FUNCTION(CUresult, cuEventQuery, , (CUevent event))
OMF_FUNCTION(CUresult, cuEventSynchronize, , (CUevent event))
OMF_EARLIER_FUNCTION(CUresult, cuEventElapsedTime, , (float* milliseconds, CUevent start, CUevent end), v2000)

// ---- Modules and launches ----

OMF_ENUM(CUfunction_attribute)
  OMF_VALUE(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)
  OMF_VALUE(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)
  OMF_VALUE(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)
  OMF_VALUE(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)
  OMF_VALUE(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9)
OMF_END

OMF_FUNCTION(CUresult, cuModuleLoadData, , (CUmodule* module, const void* image))
OMF_FUNCTION(CUresult, cuModuleUnload, , (CUmodule module))
OMF_FUNCTION(CUresult, cuModuleGetFunction, , (CUfunction* function, CUmodule module, const char* name))
OMF_FUNCTION(CUresult, cuFuncGetAttribute, , (int* value, CUfunction_attribute attribute, CUfunction function))
OMF_FUNCTION(CUresult, cuFuncSetAttribute, , (CUfunction function, CUfunction_attribute attribute, int value))
OMF_FUNCTION(CUresult, cuLaunchKernel, ,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
              unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments, void** extra))

// ---- Graphs ----

OMF_ENUM(CUstreamCaptureMode)
  OMF_VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)
  OMF_VALUE(CU_STREAM_CAPTURE_MODE_RELAXED, 2)
OMF_END
OMF_STRUCT(CUDA_KERNEL_NODE_PARAMS, 8)
  OMF_FIELD(CUfunction, func)
  OMF_FIELD(unsigned, gridDimX)
  OMF_FIELD(unsigned, gridDimY)
  OMF_FIELD(unsigned, gridDimZ)
  OMF_FIELD(unsigned, blockDimX)
  OMF_FIELD(unsigned, blockDimY)
  OMF_FIELD(unsigned, blockDimZ)
  OMF_FIELD(unsigned, sharedMemBytes)
  OMF_FIELD(void**, kernelParams)
  OMF_FIELD(void**, extra)
  OMF_FIELD(CUkernel, kern)
  OMF_FIELD(CUcontext, ctx)
OMF_END

OMF_FUNCTION(CUresult, cuGraphCreate, , (CUgraph* graph, unsigned flags))
OMF_FUNCTION(CUresult, cuGraphDestroy, , (CUgraph graph))
OMF_FUNCTION(CUresult, cuGraphAddKernelNode, _v2,
             (CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, const CUDA_KERNEL_NODE_PARAMS* kernel))
OMF_FUNCTION(CUresult, cuGraphAddChildGraphNode, ,
             (CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count, CUgraph child))
OMF_FUNCTION(CUresult, cuGraphInstantiateWithFlags, , (CUgraphExec* executable, CUgraph graph, unsigned long long flags))
OMF_FUNCTION(CUresult, cuGraphExecKernelNodeSetParams, _v2,
             (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel))
OMF_FUNCTION(CUresult, cuGraphLaunch, , (CUgraphExec executable, CUstream stream))
OMF_FUNCTION(CUresult, cuGraphExecDestroy, , (CUgraphExec executable))
OMF_FUNCTION(CUresult, cuStreamBeginCapture, _v2, (CUstream stream, CUstreamCaptureMode mode))
OMF_FUNCTION(CUresult, cuStreamEndCapture, , (CUstream stream, CUgraph* graph))

// ---- Clusters, and kernels that start before the one before them ends ----

OMF_ENUM(CUlaunchAttributeID)
  OMF_VALUE(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)
  OMF_VALUE(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)
OMF_END
OMF_STRUCT(CUlaunchAttributeValue, 8)
  OMF_MEMBER(unsigned, x, clusterDim.x)  // also every attribute that is one int
  OMF_MEMBER(unsigned, y, clusterDim.y)
  OMF_MEMBER(unsigned, z, clusterDim.z)
  OMF_RESERVED(reserved, 52)
OMF_END
OMF_STRUCT(CUlaunchAttribute, 8)
  OMF_FIELD(CUlaunchAttributeID, id)
  OMF_FIELD(CUlaunchAttributeValue, value)
OMF_END
OMF_STRUCT(CUlaunchConfig, 8)
  OMF_FIELD(unsigned, gridDimX)
  OMF_FIELD(unsigned, gridDimY)
  OMF_FIELD(unsigned, gridDimZ)
  OMF_FIELD(unsigned, blockDimX)
  OMF_FIELD(unsigned, blockDimY)
  OMF_FIELD(unsigned, blockDimZ)
  OMF_FIELD(unsigned, sharedMemBytes)
  OMF_FIELD(CUstream, hStream)
  OMF_FIELD(CUlaunchAttribute*, attrs)
  OMF_FIELD(unsigned, numAttrs)
OMF_END
OMF_ENUM(CUgraphDependencyType)
  OMF_VALUE(CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)
OMF_END
OMF_STRUCT(CUgraphEdgeData, 1)
  OMF_FIELD(unsigned char, from_port)
  OMF_FIELD(unsigned char, to_port)
  OMF_FIELD(unsigned char, type)
  OMF_RESERVED(reserved, 5)
OMF_END

OMF_FUNCTION(CUresult, cuLaunchKernelEx, ,
             (const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra))
OMF_FUNCTION(CUresult, cuGraphKernelNodeSetAttribute, ,
             (CUgraphNode node, CUlaunchAttributeID attribute, const CUlaunchAttributeValue* value))
OMF_OPTIONAL_FUNCTION(CUresult, cuGraphAddDependencies_v2, ,
                      (CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* edges,
                       size_t count))

// ---- Tensor maps ----

OMF_ENUM(CUtensorMapDataType)
  OMF_VALUE(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)
  OMF_VALUE(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)
  OMF_VALUE(CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)
  OMF_VALUE(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 11)
OMF_END
OMF_ENUM(CUtensorMapInterleave)
  OMF_VALUE(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)
OMF_END
OMF_ENUM(CUtensorMapSwizzle)
  OMF_VALUE(CU_TENSOR_MAP_SWIZZLE_NONE, 0)
  OMF_VALUE(CU_TENSOR_MAP_SWIZZLE_32B, 1)
  OMF_VALUE(CU_TENSOR_MAP_SWIZZLE_64B, 2)
  OMF_VALUE(CU_TENSOR_MAP_SWIZZLE_128B, 3)
OMF_END
OMF_ENUM(CUtensorMapL2promotion)
  OMF_VALUE(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)
OMF_END
OMF_ENUM(CUtensorMapFloatOOBfill)
  OMF_VALUE(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)
OMF_END
OMF_STRUCT(CUtensorMap, 128)
  OMF_ARRAY(uint64_t, opaque, 16)
OMF_END

OMF_FUNCTION(CUresult, cuTensorMapEncodeTiled, ,
             (CUtensorMap* map, CUtensorMapDataType type, uint32_t rank, void* address, const uint64_t* sizes,
              const uint64_t* strides, const uint32_t* box, const uint32_t* steps, CUtensorMapInterleave interleave,
              CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill))
OMF_FUNCTION(CUresult, cuTensorMapEncodeIm2col, ,
             (CUtensorMap* map, CUtensorMapDataType type, uint32_t rank, void* address, const uint64_t* sizes,
              const uint64_t* strides, const int* lower, const int* upper, uint32_t channels, uint32_t pixels,
              const uint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill))

// NOLINTEND
