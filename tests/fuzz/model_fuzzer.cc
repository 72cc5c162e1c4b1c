// libFuzzer's target: opens any bytes as a model, optimises it, and runs it on made-up inputs with the plain kernels.
// Any error but an internal one is a right answer.
#include <new>
#include <stdexcept>

#include "base/log.h"
#include "runtime/session.h"

// The linker sends `new` here. A model may ask for any amount of memory, and ASan would abort where `new` throws.
extern "C" void* __real__Znwm(size_t bytes);
extern "C" void* __wrap__Znwm(size_t bytes) {
  if (bytes > size_t{1} << 26) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

namespace omnifer {
namespace {

constexpr int64_t kMostElements = 1 << 12;

// Small numbers, which suit sizes, axes and indices.
Datum made_up(const onnx::Port& port, int64_t free_size) {
  Ints shape;
  for (const auto& size : port.shape.value_or(std::vector<onnx::Port::Size>(2))) {
    shape.push_back(size.fixed >= 0 ? size.fixed : free_size);
  }
  if (count_of(shape) > kMostElements) return {};
  const Tensor tensor = Tensor::zeros(port.dtype == DType::kUndefined ? DType::kFloat32 : port.dtype, shape);
  for (int64_t i = 0; tensor.dtype != DType::kString && i < tensor.count(); ++i) tensor.set_int(i, (free_size + i) % 2);
  return port.kind == Datum::Kind::kSequence ? Datum::sequence(std::vector<Datum>(free_size, tensor)) : tensor;
}

void allowing_refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() == Code::kInternal) throw;
  } catch (const std::bad_alloc&) {
  } catch (const std::length_error&) {
  }
}

void open_and_run(std::span<const std::byte> bytes) {
  Session session(onnx::Model::from_bytes(bytes, {}), reference_device(), {.memory_limit = 1 << 20});
  for (const int64_t free_size : {3, 1, 0}) {
    allowing_refusal([&] {
      Request request;
      for (const onnx::Port& port : session.model().inputs) request.inputs.push_back(made_up(port, free_size));
      Interrupt interrupt;
      interrupt.set_timeout(0.1);
      session.run(request, interrupt);
    });
  }
}

}  // namespace
}  // namespace omnifer

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  omnifer::set_log_level(omnifer::LogLevel::kOff);
  omnifer::allowing_refusal([&] { omnifer::open_and_run(std::as_bytes(std::span(data, size))); });
  return 0;
}
