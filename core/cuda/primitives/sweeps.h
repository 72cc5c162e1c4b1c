// Row maps along other axes than the last, as graph/sweeps.h lays them out.
#pragma once

#include "cuda/kernels/sweep_arguments.cuh"
#include "cuda/primitives/primitives.h"
#include "graph/sweeps.h"

namespace omnifer::cuda {

class SweepKernel : public GpuKernel {
 public:
  explicit SweepKernel(const Node& node);

  // ---- For a join, in which the product before it spares it the first sweep. See kernels/neighbours_arguments.cuh.

  struct Tallied {
    const TypedFunction<SweepArguments>* join = nullptr;
    void* sums = nullptr;
    int64_t pairs = 0;  // for each row
  };

  // Null unless it starts with the mean and the variance of that node's 16-bit output times some number, which this is.
  std::optional<double> tallied_scale(const Node& product) const;
  const TypedFunction<SweepArguments>& add_tally_join(Functions& owner, const Node& product) const;
  Dim run() const { return sweeps_.has_runs ? node().outputs[0].shape.back() : Dim(1); }
  Sweeps::Sizes sizes_of(const Call& call) const { return sweeps_.sizes_of(call.outputs[0].shape); }
  void launch_after(const Tallied& tallied, const Call& call, Launcher& launcher) const;

 private:
  struct Fold {
    TypedFunction<SweepArguments>* sweep;
    TypedFunction<SweepArguments>* join;
  };

  bool has_variance_after(int number) const;
  Layout arranged(const Layout& layout) const;
  Layout statistic_layout(Layout output, size_t number) const;
  TypedFunction<SweepArguments>& add_sweep(const Expr& expr, const char* operation);
  TypedFunction<SweepArguments>& add_join(Functions& owner, int number, const char* operation,
                                          std::optional<double> tallied_scale) const;
  void launch(const Call& call, Launcher& launcher) const override { launch_after({}, call, launcher); }

  Sweeps sweeps_;
  int width_;
  std::vector<Fold> folds_;
  TypedFunction<SweepArguments>* result_;
};

}  // namespace omnifer::cuda
