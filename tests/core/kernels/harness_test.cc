// The harness itself: a device with a planted fault must not pass.
#include <gtest/gtest.h>

#include "kernels/table.h"
#include "support/differential.h"

namespace omnifer::test {
namespace {

// Is given a list of one step, and a function that runs it rightly.
using Fault = std::function<void(Call& call, const std::function<void()>& run)>;

class FaultyStream : public Stream {
 public:
  explicit FaultyStream(Fault fault) : fault_(std::move(fault)) {}
  Memory allocate(int64_t bytes) override { return inner_->allocate(bytes); }
  void copy(const Tensor& from, const Tensor& to) override { inner_->copy(from, to); }
  void finish() override {}
  void run(std::span<Step> steps, std::unique_ptr<Replay>& replay, RunMode mode, Interrupt& interrupt) override {
    Step step = steps[0];
    fault_(step.call, [&] { inner_->run({&step, 1}, replay, mode, interrupt); });
  }

 private:
  Fault fault_;
  std::unique_ptr<Stream> inner_ = reference_device().open_stream({});
};

class FaultyDevice : public Device {
 public:
  explicit FaultyDevice(Fault fault) : fault_(std::move(fault)) {}
  Place place() const override { return kHost; }
  bool has_half_arithmetic() const override { return false; }
  Memory allocate(int64_t bytes) override { return allocate_host(bytes); }
  std::unique_ptr<Stream> open_stream(const KernelOptions&) override { return std::make_unique<FaultyStream>(fault_); }
  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                               Weights& weights) override {
    return reference_device().prepare(nodes, options, weights);
  }

 private:
  Fault fault_;
};

TEST(Harness, FindsPlantedFaults) {
  const Case product = {"product", [](Scene& scene) {
                          add_matmul(scene.input(DType::kFloat32, {4, 64}), scene.input(DType::kFloat32, {64, 5}));
                        }};
  const auto after = [](void (*spoil)(float* output, float* input)) -> Fault {
    return [spoil](Call& call, const auto& run) {
      run();
      spoil(call.outputs[0].as<float>(), call.inputs[0].as<float>());
    };
  };
  const std::pair<const char*, Fault> rows[] = {
      {"1 of 20 elements", after([](float* output, float*) { output[7] += 1e-4F; })},
      {"wrote past a buffer", after([](float* output, float*) { output[20] = 0; })},
      {"wrote before a buffer", after([](float* output, float*) { output[-1] = 0; })},
      {"wrote to an input", after([](float*, float* input) { input[3] = 9; })},
      {"second run", [runs = 0](Call&, const auto& run) mutable { runs++ == 0 ? run() : void(); }},
      {"at other addresses",
       [first = static_cast<std::byte*>(nullptr)](Call& call, const auto& run) mutable {
         call.inputs[1].data = first = first != nullptr ? first : call.inputs[1].data;
         run();
       }},
  };
  for (const auto& [symptom, fault] : rows) {
    FaultyDevice device(fault);
    const std::string problems = join(check_case(product, device, {}), "\n");
    EXPECT_NE(problems.find(symptom), std::string::npos) << "expected " << symptom << ", got: " << problems;
  }
}

}  // namespace
}  // namespace omnifer::test
