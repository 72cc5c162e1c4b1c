// A node made ready for a GPU: its functions, and which launches a call takes.
#pragma once

#include <memory>
#include <vector>

#include "cuda/compiled/choices.h"
#include "cuda/runtime/launch.h"
#include "runtime/device.h"

namespace omnifer::cuda {

// One way to carry out a call. Only the kernel knows what the numbers mean.
struct Candidate {
  int method = 0;
  int variant = 0;
  int split = 0;
  int stages = 0;
  bool is_library = false;
  bool is_promising = true;  // worth timing

  friend bool operator==(const Candidate& a, const Candidate& b) = default;
};

void append(std::string& text, const Candidate& candidate);

// The functions that were written for a node. Making them needs no GPU.
class Functions {
 public:
  explicit Functions(const Node& node);
  Functions(const Functions&) = delete;
  Functions& operator=(const Functions&) = delete;
  virtual ~Functions();

  const Node& node() const { return node_; }
  const std::vector<std::unique_ptr<GpuFunction>>& functions() const { return functions_; }
  // Those that are not `on_demand`.
  std::vector<const GpuFunction*> usual_functions() const;
  // Whether the call's addresses are as they assume.
  bool is_aligned(const Call& call) const;
  // For kernels/<file>.cu.
  template <class Arguments>
  TypedFunction<Arguments>& add_function(std::string file, GpuFunction::Sizes sizes = GpuFunction::Sizes::kBaked) {
    functions_.push_back(std::make_unique<TypedFunction<Arguments>>(&node_, std::move(file), sizes));
    return static_cast<TypedFunction<Arguments>&>(*functions_.back());
  }

 protected:
  // Makes the functions from number `first` on wait until a call needs them.
  void defer_functions(size_t first) {
    for (size_t i = first; i < functions_.size(); ++i) functions_[i]->on_demand = true;
  }

 private:
  const Node& node_;
  std::vector<std::unique_ptr<GpuFunction>> functions_;
};

// Neighbouring steps that can share their launches. Each keeps its own kernel, for the calls that the join declines.
class Join : public Functions {
 public:
  Join(const Node& node, size_t length) : Functions(node), length_(length) {}

  size_t length() const { return length_; }
  // After the steps' own kernels have theirs.
  virtual void pack(Weights& /*weights*/) {}
  // False, with nothing launched, if the steps are to run one by one.
  virtual bool launch(std::span<const Step> steps, Launcher& launcher) const = 0;

 protected:
  // With the operands of each step in turn.
  static Call joint_call(std::span<const Step> steps);

 private:
  size_t length_;
};

class GpuKernel : public Kernel, public Functions {
 public:
  GpuKernel(const Node& node, std::string name) : Functions(node), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  int followers() const override { return joined != nullptr ? static_cast<int>(joined->length()) - 1 : 0; }

  // Makes it a kernel of the session that has these weights. May run beside that of other kernels.
  void join_session(Weights& weights) {
    weights_ = &weights;
    pack(weights);
  }
  // Keeps a weight that it does not own on the GPU, until its program takes it.
  void hold(Memory weight) { held_.push_back(std::move(weight)); }
  // Makes it take the choices that are in there, and add its own.
  void share_choices(std::shared_ptr<Choices> choices);
  // The one of `candidates` that those hold for the call.
  std::optional<Candidate> shared_choice(const Call& call) const;
  // The libraries that a run without a warm-up will call.
  virtual std::vector<Library> libraries() const { return {}; }
  // The default first; none if there is no choice.
  virtual std::vector<Candidate> candidates(const Call& /*call*/) const { return {}; }

  // The launches for a call, by the given candidate, or else the remembered or the default one. Operands that are not
  // aligned as the functions assume go through scratch memory. Empty if the given candidate cannot do it after all.
  Launches plan(const Call& call, Workplace& place, const Candidate* candidate = nullptr) const;
  // The same, but its launches may still await their functions.
  Launches draft(const Call& call, Workplace& place, const Candidate* candidate = nullptr) const;
  // The same for the steps of its join, if that takes them.
  std::optional<Launches> draft_joined(std::span<const Step> steps, Workplace& place) const;
  // The launches for a call, as a part of another kernel's launches. False if the candidate cannot do it.
  bool add_launches(const Call& call, Launcher& launcher, const Candidate* candidate = nullptr) const;
  // Makes later plans take Omnifer's own kernels. The first time in a process, it warns.
  void avoid_libraries(const LibraryFailure& failure) const;
  void remember(const Call& call, const Candidate& candidate) const;
  // The candidate that was remembered or shared for the call.
  std::optional<Candidate> winner(const Call& call) const;

  std::unique_ptr<Join> joined;  // of its step and those after it

 protected:
  // Takes the weights that it `owns`.
  virtual void pack(Weights& /*weights*/) {}
  virtual void launch(const Call& call, Launcher& launcher) const = 0;
  // False, with no output written, if it cannot be done.
  virtual bool launch_as(const Candidate& /*candidate*/, const Call& /*call*/, Launcher& /*launcher*/) const {
    return false;
  }
  void rename(std::string name) { name_ = std::move(name); }

 private:
  Launches plan_as_is(const Call& call, Workplace& place, const Candidate* candidate) const;
  bool launch_chosen(const Call& call, Launcher& launcher, const Candidate* candidate) const;

  std::string name_;
  Weights* weights_ = nullptr;
  std::vector<Memory> held_;
  std::shared_ptr<Choices> choices_;
  uint64_t signature_ = 0;  // of its functions, in `choices_`
  mutable std::atomic<bool> avoids_libraries_{false};
  mutable std::mutex mutex_;
  mutable std::map<Ints, Candidate> remembered_;  // by sizes_of
};

inline const GpuKernel& kernel_of(const Step& step) { return static_cast<const GpuKernel&>(*step.kernel); }

// Knows the kernels and joins that its thread makes while it lasts, and so also those that are parts of others.
class KernelCensus {
 public:
  KernelCensus();
  KernelCensus(const KernelCensus&) = delete;
  KernelCensus& operator=(const KernelCensus&) = delete;
  ~KernelCensus();

  // Of those that are still there. No call of theirs launches any other, but for the CommonFunctions.
  std::vector<const GpuFunction*> functions() const;

 private:
  friend class Functions;

  std::vector<const Functions*> kernels_;
};

// All of a call but its addresses.
Ints sizes_of(const Call& call);

}  // namespace omnifer::cuda
