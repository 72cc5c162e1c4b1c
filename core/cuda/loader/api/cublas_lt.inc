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

// ---- Products ----

OMF_HANDLE(cublasLtMatmulDesc_t)
OMF_HANDLE(cublasLtMatrixLayout_t)
OMF_HANDLE(cublasLtMatmulPreference_t)

OMF_ENUM(cudaDataType)
  OMF_VALUE(CUDA_R_32F, 0)
  OMF_VALUE(CUDA_R_64F, 1)
  OMF_VALUE(CUDA_R_16F, 2)
  OMF_VALUE(CUDA_R_16BF, 14)
OMF_END
OMF_ENUM(cublasComputeType_t)
  OMF_VALUE(CUBLAS_COMPUTE_32F, 68)
  OMF_VALUE(CUBLAS_COMPUTE_64F, 70)
  OMF_VALUE(CUBLAS_COMPUTE_32F_FAST_TF32, 77)
OMF_END
OMF_ENUM(cublasOperation_t)
  OMF_VALUE(CUBLAS_OP_N, 0)
  OMF_VALUE(CUBLAS_OP_T, 1)
OMF_END
OMF_ENUM(cublasLtEpilogue_t)
  OMF_VALUE(CUBLASLT_EPILOGUE_DEFAULT, 1)
  OMF_VALUE(CUBLASLT_EPILOGUE_RELU, 2)
  OMF_VALUE(CUBLASLT_EPILOGUE_BIAS, 4)
  OMF_VALUE(CUBLASLT_EPILOGUE_RELU_BIAS, 6)
OMF_END
OMF_ENUM(cublasLtReductionScheme_t)
  OMF_VALUE(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)
OMF_END
OMF_ENUM(cublasLtMatmulDescAttributes_t)
  OMF_VALUE(CUBLASLT_MATMUL_DESC_TRANSA, 3)
  OMF_VALUE(CUBLASLT_MATMUL_DESC_TRANSB, 4)
  OMF_VALUE(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)
  OMF_VALUE(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)
OMF_END
OMF_ENUM(cublasLtMatrixLayoutAttribute_t)
  OMF_VALUE(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)
  OMF_VALUE(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)
OMF_END
OMF_ENUM(cublasLtMatmulPreferenceAttributes_t)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)
  OMF_VALUE(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)
OMF_END
OMF_STRUCT(cublasLtMatmulAlgo_t, 8)
  OMF_ARRAY(uint64_t, data, 8)
OMF_END
OMF_STRUCT(cublasLtMatmulHeuristicResult_t, 8)
  OMF_FIELD(cublasLtMatmulAlgo_t, algo)
  OMF_FIELD(size_t, workspaceSize)
  OMF_FIELD(cublasStatus_t, state)
  OMF_RESERVED(reserved, 20)
OMF_END

OMF_FUNCTION(cublasStatus_t, cublasLtMatmulDescCreate, ,
             (cublasLtMatmulDesc_t* product, cublasComputeType_t compute, cudaDataType scale))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulDescSetAttribute, ,
             (cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute, const void* value, size_t bytes))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulDescDestroy, , (cublasLtMatmulDesc_t product))
OMF_FUNCTION(cublasStatus_t, cublasLtMatrixLayoutCreate, ,
             (cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows, uint64_t columns, int64_t pitch))
OMF_FUNCTION(cublasStatus_t, cublasLtMatrixLayoutSetAttribute, ,
             (cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, const void* value, size_t bytes))
OMF_FUNCTION(cublasStatus_t, cublasLtMatrixLayoutDestroy, , (cublasLtMatrixLayout_t layout))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulPreferenceCreate, , (cublasLtMatmulPreference_t* preference))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulPreferenceSetAttribute, ,
             (cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
              size_t bytes))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulPreferenceDestroy, , (cublasLtMatmulPreference_t preference))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmulAlgoGetHeuristic, ,
             (cublasLtHandle_t handle, cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int wanted,
              cublasLtMatmulHeuristicResult_t* results, int* found))
OMF_FUNCTION(cublasStatus_t, cublasLtMatmul, ,
             (cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* alpha, const void* a,
              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
              const void* c, cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes, CUstream stream))

// NOLINTEND
