// One run: walking a function's programs, stage by stage.
#pragma once

#include <span>
#include <vector>

#include "runtime/interrupt.h"
#include "runtime/lane.h"

namespace omnifer {

class Execution : public Executor {
 public:
  Execution(Engine& engine, Lane& lane, Interrupt& interrupt, RunMode mode);

  // Calls a function that inherits nothing. Where `destinations` has a tensor that suits a result, a kernel may
  // write the result there. The strings of the results last as long as this object.
  std::vector<Datum> run(const Function& function, Specializations& known, std::vector<Datum> arguments,
                         std::span<const Tensor> destinations);

  std::vector<Datum> call(const Function& function, std::vector<Datum> arguments) override;
  Tensor to_host(const Tensor& tensor) override;
  Tensor stack(const std::vector<Tensor>& tensors) override;
  int64_t evaluate(const Dim& size) override;
  void parallel_for(int64_t tasks, const std::function<void(int64_t)>& body) override;
  void poll() override { interrupt_.poll(); }

 private:
  struct Frame;

  std::vector<Datum> invoke(const Function& function, Specializations& known, std::vector<Datum> arguments,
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
  Frame* caller_ = nullptr;      // whose host call is under way
  std::vector<Memory> strings_;  // what string elements may point into
};

}  // namespace omnifer
