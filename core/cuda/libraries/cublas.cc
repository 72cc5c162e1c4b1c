// Products through cuBLASLt. Its matrices are column-major, so it is asked for the transposed output.
#include <algorithm>

#include "base/immortal.h"
#include "cuda/libraries/calls.h"
#include "cuda/loader/cublas_lt.h"

namespace omnifer::cuda {
namespace {

constexpr uint64_t kMostWorkspace = 32 << 20;

struct Handles {
  std::mutex mutex;
  std::map<const Context*, cublasLtHandle_t> by_context;
};

cublasLtHandle_t handle_for(const Context& context) {
  Handles& handles = immortal<Handles>();
  const std::scoped_lock lock(handles.mutex);
  cublasLtHandle_t& handle = handles.by_context[&context];
  if (handle == nullptr) check(cublas_lt().cublasLtCreate(&handle), "cublasLtCreate");
  return handle;
}

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return CUDA_R_16F;
    case DType::kBfloat16: return CUDA_R_16BF;
    case DType::kFloat64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

template <class Handle, class Attribute, class T>
void set(cublasStatus_t (*setter)(Handle, Attribute, const void*, size_t), Handle handle, Attribute attribute,
         T value) {
  check(setter(handle, attribute, &value, sizeof(value)), "setting an attribute of cuBLASLt");
}

auto layout_of(DType dtype, int64_t rows, int64_t columns, int64_t pitch, int64_t batches, int64_t batch_stride) {
  const CublasLt& lt = cublas_lt();
  auto layout = create_handle(lt.cublasLtMatrixLayoutDestroy, "cublasLtMatrixLayoutCreate",
                              lt.cublasLtMatrixLayoutCreate, type_of(dtype), rows, columns, pitch);
  if (batches > 1) {
    set(lt.cublasLtMatrixLayoutSetAttribute, layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
        static_cast<int32_t>(batches));
    set(lt.cublasLtMatrixLayoutSetAttribute, layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
  }
  return layout;
}

auto layout_of(const MatrixProduct& product, const Factor& factor, int64_t lines) {
  return factor.step == 1 ? layout_of(product.dtype, product.k, lines, factor.line, product.batches, factor.batch)
                          : layout_of(product.dtype, lines, product.k, factor.step, product.batches, factor.batch);
}

auto description_of(const MatrixProduct& product) {
  const CublasLt& lt = cublas_lt();
  const cublasComputeType_t compute = product.dtype == DType::kFloat64 ? CUBLAS_COMPUTE_64F
                                      : product.tf32                   ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                       : CUBLAS_COMPUTE_32F;
  auto description = create_handle(lt.cublasLtMatmulDescDestroy, "cublasLtMatmulDescCreate",
                                   lt.cublasLtMatmulDescCreate, compute, type_of(compute_type(product.dtype)));
  const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    set(lt.cublasLtMatmulDescSetAttribute, description.get(), attribute, value);
  };
  const LibraryEpilogue& epilogue = product.epilogue;
  describe(CUBLASLT_MATMUL_DESC_TRANSA, product.right.step == 1 ? CUBLAS_OP_T : CUBLAS_OP_N);
  describe(CUBLASLT_MATMUL_DESC_TRANSB, product.left.step == 1 ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (epilogue.bias != nullptr) {
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, epilogue.bias);
  } else {
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT);
  }
  return description;
}

auto preference_of(const MatrixProduct& product, const std::byte* added) {
  const CublasLt& lt = cublas_lt();
  auto preference = create_handle(lt.cublasLtMatmulPreferenceDestroy, "cublasLtMatmulPreferenceCreate",
                                  lt.cublasLtMatmulPreferenceCreate);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    set(lt.cublasLtMatmulPreferenceSetAttribute, preference.get(), attribute, value);
  };
  const auto alignment = [&](const std::byte* data, int64_t batch_stride, DType dtype) {
    const int64_t bits = 256 | word_of(data) | (product.batches > 1 ? batch_stride * size_of(dtype) : 0);
    return static_cast<uint32_t>(bits & -bits);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(product.right.data, product.right.batch, product.dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(product.left.data, product.left.batch, product.dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(added, product.m * product.n, product.output_dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
         alignment(product.output, product.m * product.n, product.output_dtype));
  return preference;
}

}  // namespace

bool launch_cublas(const MatrixProduct& product, int choice, Launcher& launcher) {
  const cublasLtHandle_t handle = handle_for(launcher.context());
  const bool adds = product.epilogue.residual != nullptr;
  const std::byte* added = adds ? product.epilogue.residual : product.output;
  const auto description = description_of(product);
  const auto a = layout_of(product, product.right, product.n);
  const auto b = layout_of(product, product.left, product.m);
  const auto d =
      layout_of(product.output_dtype, product.n, product.m, product.n, product.batches, product.m * product.n);
  std::vector<cublasLtMatmulHeuristicResult_t> results(choice + 1);
  int found = 0;
  const cublasStatus_t status = cublas_lt().cublasLtMatmulAlgoGetHeuristic(
      handle, description.get(), a.get(), b.get(), d.get(), d.get(), preference_of(product, added).get(), choice + 1,
      results.data(), &found);
  if (status != CUBLAS_STATUS_SUCCESS || found <= choice) return false;

  const cublasLtMatmulHeuristicResult_t result = results[choice];
  std::byte* workspace = launcher.scratch(static_cast<int64_t>(result.workspaceSize));
  launcher.call_library([=](CUstream stream) {
    static constexpr float kFloats[] = {0, 1};
    static constexpr double kDoubles[] = {0, 1};
    const auto number = [&](int value) -> const void* {
      if (product.dtype == DType::kFloat64) return &kDoubles[value];
      return &kFloats[value];
    };
    check(cublas_lt().cublasLtMatmul(handle, description.get(), number(1), product.right.data, a.get(),
                                     product.left.data, b.get(), number(adds ? 1 : 0), added, d.get(), product.output,
                                     d.get(), &result.algo, workspace, result.workspaceSize, stream),
          "cublasLtMatmul");
  });
  return true;
}

}  // namespace omnifer::cuda
