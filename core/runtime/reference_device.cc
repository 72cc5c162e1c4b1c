// The device that runs the plain kernels on the calling thread.
#include "base/immortal.h"
#include "reference/reference.h"
#include "runtime/device.h"
#include "runtime/interrupt.h"

namespace omnifer {
namespace {

class PlainKernel : public Kernel {
 public:
  std::string name() const override { return "plain"; }
};

class PlainStream : public Stream {
 public:
  Memory allocate(int64_t bytes) override { return allocate_host(bytes); }
  void copy(const Tensor& from, const Tensor& to) override { copy_to_dense(from, to.data()); }
  void finish() override {}

  void run(std::span<Step> steps, std::unique_ptr<Replay>& /*replay*/, RunMode mode, Interrupt& interrupt) override {
    for (Step& step : steps) {
      if (step.empty) continue;
      interrupt.poll();
      const double start = mode == RunMode::kTimed ? seconds_now() : 0;
      try {
        reference::run(*step.node->primitive, step.call);
      } catch (const Error& error) {
        fail(error.code(), step.node->origin, ": ", error.what());
      }
      if (mode == RunMode::kTimed) step.seconds = seconds_now() - start;
    }
  }
};

class PlainDevice : public Device {
 public:
  Place place() const override { return kHost; }
  bool has_half_arithmetic() const override { return true; }
  Memory allocate(int64_t bytes) override { return allocate_host(bytes); }

  std::unique_ptr<Stream> open_stream(const KernelOptions& /*options*/) override {
    return std::make_unique<PlainStream>();
  }

  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& /*options*/,
                                               Weights& /*weights*/) override {
    std::vector<std::unique_ptr<Kernel>> kernels(nodes.size());
    for (auto& kernel : kernels) kernel = std::make_unique<PlainKernel>();
    return kernels;
  }
};

}  // namespace

Device& reference_device() { return immortal<PlainDevice>(); }

}  // namespace omnifer
