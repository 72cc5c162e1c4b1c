// The doctor's proof that a GPU works. Every number is a small integer, so each answer must be exact.
#include "cuda/doctor/trial.h"

#include <array>

#include "base/error.h"
#include "cuda/compiler/compiler.h"
#include "cuda/device.h"
#include "cuda/libraries/calls.h"

namespace omnifer::cuda {
namespace {

// Each trial sums the products of `kDepth` neighbours of an input with each row of a filter: that is a matrix product,
// and also a convolution over a row of pixels.
constexpr int64_t kChannels = 8;
constexpr int64_t kTaps = 3;
constexpr int64_t kDepth = kTaps * kChannels;
constexpr int64_t kRows = 16;
constexpr int64_t kFilters = 8;

constexpr const char* kKernel = R"(
extern "C" __global__ void trial(const float* input, const float* filter, float* output) {
  float sum = 0;
  for (int k = 0; k < DEPTH; ++k) sum += input[blockIdx.x * DEPTH + k] * filter[threadIdx.x * DEPTH + k];
  output[blockIdx.x * blockDim.x + threadIdx.x] = sum;
})";

struct Operands {
  const std::byte* input;
  const std::byte* filter;
  std::byte* output;
};

Tensor numbers(int64_t rows, int64_t period) {
  Tensor tensor = Tensor::allocate(DType::kFloat32, {rows, kDepth});
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_int(i, i % period - period / 2);
  return tensor;
}

bool launch_kernel(Operands operands, Launcher& launcher) {
  const KernelSource source{.name = "trial", .text = kKernel, .options = {cat("-DDEPTH=", kDepth)}};
  const std::string cubin = compile_afresh(source, launcher.target().architecture());
  const auto module =
      create_handle(driver().cuModuleUnload, "cuModuleLoadData", driver().cuModuleLoadData, cubin.data());
  CUfunction function = nullptr;
  check(driver().cuModuleGetFunction(&function, module.get(), "trial"), "cuModuleGetFunction");
  launcher.call_library([operands, function, module](CUstream stream) mutable {
    std::array<void*, 3> arguments = {&operands.input, &operands.filter, &operands.output};
    check(driver().cuLaunchKernel(function, kRows, 1, 1, kFilters, 1, 1, 0, stream, arguments.data(), nullptr),
          "cuLaunchKernel");
  });
  return true;
}

bool launch(Library library, const Operands& operands, Launcher& launcher) {
  if (library == Library::kNvrtc) return launch_kernel(operands, launcher);
  if (library == Library::kCublasLt) {
    return launch_cublas({.dtype = DType::kFloat32,
                          .output_dtype = DType::kFloat32,
                          .m = kRows,
                          .n = kFilters,
                          .k = kDepth,
                          .left = {operands.input, kDepth, 1},
                          .right = {operands.filter, kDepth, 1},
                          .output = operands.output},
                         0, launcher);
  }
  Convolution convolution{.dtype = DType::kFloat32,
                          .input_shape = {1, kRows, kTaps, kChannels},
                          .filter_shape = {kFilters, 1, kTaps, kChannels},
                          .output_shape = {1, kRows, 1, kFilters},
                          .padding = {0, 0},
                          .input = operands.input,
                          .filter = operands.filter,
                          .output = operands.output};
  convolution.window.strides = convolution.window.dilations = {1, 1};
  return launch_cudnn(convolution, launcher);
}

void compute(Context& context, Library library, const Operands& operands) {
  const Current current(context.handle);
  const auto give_back = [&](Queue* queue) {
    driver().cuStreamSynchronize(queue->stream);
    context.pool.return_queue(*queue);
  };
  const std::unique_ptr<Queue, decltype(give_back)> queue(&context.pool.borrow_queue(), give_back);
  Workplace place{context, *queue};
  Launches launches;
  Launcher launcher(place, launches);
  if (!launch(library, operands, launcher)) fail(Code::kDevice, "the library has no way to compute it");
  load_awaited({&launches, 1}, context);
  launches.start(queue->stream, context);
  check(driver().cuStreamSynchronize(queue->stream), "waiting for the GPU");
}

}  // namespace

void run_copy_trial(const Gpu& gpu) {
  Device& gpu_device = device(gpu.ordinal);
  const std::unique_ptr<Stream> stream = gpu_device.open_stream({});
  const Tensor sent = numbers(kRows, 7);
  const Tensor on_gpu = Tensor::over(sent.dtype, sent.shape, gpu_device.allocate(sent.bytes()), gpu_device.place());
  const Tensor back = Tensor::zeros(sent.dtype, sent.shape);
  stream->copy(sent, on_gpu);
  stream->copy(on_gpu, back);
  if (back.to_doubles() != sent.to_doubles()) fail(Code::kDevice, "other numbers came back");
}

void run_trial(const Gpu& gpu, Library library) {
  Device& gpu_device = device(gpu.ordinal);
  const std::unique_ptr<Stream> stream = gpu_device.open_stream({});
  const auto upload = [&](const Tensor& host) {
    Tensor copy = Tensor::over(host.dtype, host.shape, gpu_device.allocate(host.bytes()), gpu_device.place());
    stream->copy(host, copy);
    stream->finish();
    return copy;
  };
  const Tensor input = numbers(kRows, 7);
  const Tensor filter = numbers(kFilters, 5);
  // Zeros, since the memory may still hold the last trial's answer.
  const Tensor output = Tensor::zeros(DType::kFloat32, {kRows, kFilters});
  const std::array on_gpu = {upload(input), upload(filter), upload(output)};
  compute(Context::of(gpu.ordinal), library, {on_gpu[0].data(), on_gpu[1].data(), on_gpu[2].data()});
  stream->copy(on_gpu[2], output);

  for (int64_t i = 0; i < output.count(); ++i) {
    double expected = 0;
    for (int64_t k = 0; k < kDepth; ++k) {
      expected += input.double_at(i / kFilters * kDepth + k) * filter.double_at(i % kFilters * kDepth + k);
    }
    if (output.double_at(i) != expected)
      fail(Code::kDevice, "it computed ", output.double_at(i), " in place of ", expected);
  }
}

}  // namespace omnifer::cuda
