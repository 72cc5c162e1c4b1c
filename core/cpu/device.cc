// The CPU device and its streams, which run each step to its end on the calling thread and the pool.
#include "cpu/device.h"

#include "base/immortal.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/spares.h"
#include "reference/reference.h"
#include "runtime/interrupt.h"

namespace omnifer::cpu {
namespace {

class PlainKernel final : public CpuKernel {
 public:
  explicit PlainKernel(const Node& node)
      : CpuKernel("plain", Denormals::kKeep),
        primitive_(*node.primitive),
        is_seated_(node.seat.pitch != 0 || node.seat.is_planar) {}

  void run(const Call& call, Team& team) const override {
    const FloatMode mode(denormals());
    if (!is_seated_) return reference::run(primitive_, call);
    const Operand& seat = call.outputs[0];
    const int size = size_of(seat.dtype);
    Call dense = call;
    dense.outputs[0] = {team.middle.hold(checked_mul(seat.count(), size)), seat.dtype, seat.shape,
                        dense_strides(seat.shape)};
    reference::run(primitive_, dense);
    convert_into(Routine::conversion(seat.dtype, seat.dtype), dense.outputs[0], seat.data, size, seat.strides, team);
  }

 private:
  const Primitive& primitive_;
  bool is_seated_;
};

KernelPointer make_tuned(const Node& node, const KernelOptions& options, Weights& weights) {
  switch (node.kind()) {
    case Kind::kMap:
    case Kind::kRows: return make_map(node);
    case Kind::kConcat: return make_concat(node);
    case Kind::kReduce: return make_reduce(node);
    case Kind::kScan: return make_scan(node);
    case Kind::kSelect: return make_select(node);
    case Kind::kLocate: return make_locate(node);
    case Kind::kFft: return make_fft(node);
    case Kind::kRecurrence: return make_recurrence(node, weights);
    case Kind::kLinearRecurrence: return make_linear_recurrence(node);
    case Kind::kGroupedMatMul: return make_grouped_matmul(node, weights);
    case Kind::kGather: return make_gather(node);
    case Kind::kScatter: return make_scatter(node);
    case Kind::kOverlapAdd: return make_overlap_add(node);
    case Kind::kResample: return make_resample(node);
    case Kind::kPool: return make_pooling(node);
    case Kind::kAttention: return make_attention(node);
    case Kind::kMatMul:
      if (KernelPointer kernel = make_block_matmul(node, options.precision, weights)) return kernel;
      return make_matmul(node, weights);
    case Kind::kConv:
      if (KernelPointer kernel = make_depthwise(node, weights)) return kernel;
      if (KernelPointer kernel = make_planar_conv(node, weights)) return kernel;
      if (KernelPointer kernel = make_winograd(node, options.precision, weights)) return kernel;
      if (KernelPointer kernel = make_line_winograd(node, options.precision, weights)) return kernel;
      return make_conv(node, weights);
    default: return nullptr;
  }
}

[[noreturn]] void fail_in(const Node& node, const Error& error) {
  if (node.origin.empty() || is_stop(error.code())) throw error;
  fail(error.code(), node.origin, ": ", error.what());
}

class CpuStream final : public Stream {
 public:
  explicit CpuStream(int threads) : team_(threads) {}

  Memory allocate(int64_t bytes) override { return spares_.allocate(bytes); }
  void copy(const Tensor& from, const Tensor& to) override { copy_to_dense(from, to.data()); }
  void finish() override {}
  void end_run() override { spares_.end_run(); }

  void run(std::span<Step> steps, std::unique_ptr<Replay>& /*replay*/, RunMode mode, Interrupt& interrupt) override {
    for (Step& step : steps) {
      if (step.empty) continue;
      interrupt.poll();
      const auto& kernel = static_cast<const CpuKernel&>(*step.kernel);
      const double start = mode == RunMode::kTimed ? seconds_now() : 0;
      team_.denormals = kernel.denormals();
      try {
        kernel.run(step.call, team_);
      } catch (const Error& error) {
        fail_in(*step.node, error);
      }
      if (mode == RunMode::kTimed) step.seconds = seconds_now() - start;
    }
  }

  bool share_tasks(int64_t tasks, const std::function<void(int64_t)>& body, Interrupt& /*interrupt*/) override {
    team_.denormals = Denormals::kKeep;
    team_.run(tasks, team_.threads(), 0, [&](int64_t task, std::byte* /*scratch*/) { body(task); });
    return true;
  }

 private:
  Team team_;
  Spares spares_;
};

class CpuDevice final : public Device {
 public:
  Place place() const override { return kHost; }
  bool has_half_arithmetic() const override { return false; }
  bool takes_block_weights() const override { return true; }
  bool convolves_bytes() const override { return true; }
  bool takes_seats() const override { return true; }
  bool gains_from_merged_products() const override { return false; }
  // Weights are read in order, so huge pages gain little, and a virtual machine may be slow to supply them.
  Memory allocate(int64_t bytes) override { return allocate_pages(bytes, Pages::kDefault); }

  std::unique_ptr<Stream> open_stream(const KernelOptions& options) override {
    return std::make_unique<CpuStream>(options.threads);
  }

  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                               Weights& weights) override {
    // Reading and packing the weights is nearly all of the work.
    double bytes = 0;
    for (const Node* node : nodes) {
      for (const Value& input : node->inputs)
        bytes += input.constant() ? static_cast<double>(input.constant()->bytes()) : 0;
    }
    std::vector<std::unique_ptr<Kernel>> kernels(nodes.size());
    Team team(options.threads);
    team.run(std::ssize(nodes), team.threads_for(bytes / 64), 0, [&](int64_t i, std::byte* /*scratch*/) {
      try {
        kernels[i] = once_if_constant(make_tuned(*nodes[i], options, weights), *nodes[i], weights);
      } catch (const Error& error) {
        fail_in(*nodes[i], error);
      }
      if (!kernels[i]) kernels[i] = std::make_unique<PlainKernel>(*nodes[i]);
    });
    return kernels;
  }
};

}  // namespace

Device& device() { return immortal<CpuDevice>(); }

}  // namespace omnifer::cpu
