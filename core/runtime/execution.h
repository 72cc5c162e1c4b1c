// One run: walking a model's programs, stage by stage.
#pragma once

#include <span>
#include <vector>

#include "runtime/interrupt.h"
#include "runtime/lane.h"
#include "runtime/steering.h"

namespace omnifer {

class Execution final : public SubgraphRunner {
 public:
  Execution(Engine& engine, Lane& lane, Interrupt& interrupt, RunMode mode);

  // Runs a model's graph. Where `destinations` has a tensor that suits a result, a kernel may
  // write the result there. The strings of the results last as long as this object.
  std::vector<Datum> run(const Lowerable& source, Specializations& known, std::vector<Datum> arguments,
                         std::span<const Tensor> destinations);
  // Whether a result owns its strings, and nothing but it and this object holds them.
  bool may_give_away(const Tensor& strings) const;

  std::vector<Datum> call(const Subgraph& subgraph, std::vector<Datum> arguments) override;
  Tensor to_host(const Tensor& tensor) override;
  Tensor stack(const std::vector<Tensor>& tensors) override;
  Tensor concatenate(const std::vector<Tensor>& tensors) override;
  Symbols symbols() const override;
  bool can_repeat() const override { return repeatable_ != nullptr; }
  void repeat(const Circuit& circuit, int64_t trips) override {
    repeatable_->repeat(lane_.stream(), circuit, trips, interrupt_);
  }
  Place place() const override { return engine_.device.place(); }
  Tensor allocate(DType dtype, Ints shape) override { return lane_.allocate(dtype, std::move(shape)); }
  Tensor copy_to_device(const Tensor& tensor) override { return lane_.copy(tensor, place()); }
  void parallel_for(int64_t tasks, const std::function<void(int64_t)>& body) override;

 private:
  struct Frame;

  std::vector<Datum> run_programs(const Lowerable& source, Specializations& known, std::vector<Datum> arguments,
                                  Ints symbols, std::span<const Tensor> destinations);
  void run_kernels(Frame& frame, const Stage& stage, BoundStage& bound);
  void run_host_step(Frame& frame, const Stage& stage);
  void call_host(Frame& frame, const Stage& stage);
  Datum fetch(Frame& frame, const Fetch& fetch, bool on_host);
  Datum all_to_host(const Datum& datum);
  const Tensor& on_device(Frame& frame, int slot);

  Engine& engine_;
  Lane& lane_;
  Interrupt& interrupt_;
  RunMode mode_;
  Frame* caller_ = nullptr;           // whose step of the host is under way
  BoundStage* repeatable_ = nullptr;  // the one stage of the program that ran last, if it has no more
  std::vector<Memory> strings_;       // what string elements may point into
};

}  // namespace omnifer
