// A node made ready for a GPU.
#include "cuda/runtime/kernel.h"

#include <optional>

#include "base/log.h"
#include "cuda/runtime/reach.h"

namespace omnifer::cuda {
namespace {

constexpr size_t kMostRemembered = 4096;

thread_local KernelCensus* census = nullptr;

// Copies all that the view spans, so that its strides still hold.
std::byte* aligned_copy(const Operand& input, Launcher& launcher) {
  const auto [lowest, highest] = reach_of(input);
  const int size = size_of(input.dtype);
  const int64_t before = round_up(-lowest * size, 16);
  std::byte* origin = launcher.scratch(before + (highest + 1) * size) + before;
  launcher.copy({input.data + lowest * size, input.dtype, {highest - lowest + 1}, {1}}, origin + lowest * size);
  return origin;
}

}  // namespace

void append(std::string& text, const Candidate& candidate) {
  text += cat(candidate.method, '/', candidate.variant, '/', candidate.split, '/', candidate.stages);
}

Ints sizes_of(const Call& call) {
  Ints sizes = call.sizes;
  for (const Operand& input : call.inputs) {
    sizes.insert(sizes.end(), input.shape.begin(), input.shape.end());
    sizes.insert(sizes.end(), input.strides.begin(), input.strides.end());
  }
  sizes.insert(sizes.end(), call.outputs[0].shape.begin(), call.outputs[0].shape.end());
  return sizes;
}

KernelCensus::KernelCensus() { census = this; }
KernelCensus::~KernelCensus() { census = nullptr; }

std::vector<const GpuFunction*> KernelCensus::functions() const {
  std::vector<const GpuFunction*> all;
  for (const Functions* kernel : kernels_) {
    for (const auto& function : kernel->functions()) all.push_back(function.get());
  }
  return all;
}

Functions::Functions(const Node& node) : node_(node) {
  if (census != nullptr) census->kernels_.push_back(this);
}

Functions::~Functions() {
  if (census != nullptr) std::erase(census->kernels_, this);
}

std::vector<const GpuFunction*> Functions::usual_functions() const {
  std::vector<const GpuFunction*> usual;
  for (const auto& function : functions_) {
    if (!function->on_demand) usual.push_back(function.get());
  }
  return usual;
}

Call Join::joint_call(std::span<const Step> steps) {
  Call call;
  for (const Step& step : steps) {
    call.inputs.insert(call.inputs.end(), step.call.inputs.begin(), step.call.inputs.end());
    call.outputs.insert(call.outputs.end(), step.call.outputs.begin(), step.call.outputs.end());
  }
  return call;
}

bool Functions::is_aligned(const Call& call) const {
  for (const auto& function : functions()) {
    for (const auto& [number, bytes] : function->alignments()) {
      if (word_of(operand_of(call, number).data) % bytes != 0) return false;
    }
  }
  return true;
}

void GpuKernel::share_choices(std::shared_ptr<Choices> choices) {
  std::string identities;
  for (const auto& function : functions()) identities += function->identity();
  signature_ = hash_text(identities);
  choices_ = std::move(choices);
}

std::optional<Candidate> GpuKernel::shared_choice(const Call& call) const {
  const std::string known = choices_ != nullptr ? choices_->find(signature_, sizes_of(call)) : "";
  if (known.empty()) return std::nullopt;
  for (const Candidate& candidate : candidates(call)) {
    if (cat(candidate) == known) return candidate;
  }
  return std::nullopt;
}

void GpuKernel::remember(const Call& call, const Candidate& candidate) const {
  if (choices_ != nullptr) choices_->set(signature_, sizes_of(call), cat(candidate));
  const std::scoped_lock lock(mutex_);
  if (remembered_.size() >= kMostRemembered) remembered_.clear();
  remembered_[sizes_of(call)] = candidate;
}

std::optional<Candidate> GpuKernel::winner(const Call& call) const {
  if (const std::scoped_lock lock(mutex_); !remembered_.empty()) {
    if (const auto found = remembered_.find(sizes_of(call)); found != remembered_.end()) return found->second;
  }
  return shared_choice(call);
}

bool GpuKernel::launch_chosen(const Call& call, Launcher& launcher, const Candidate* candidate) const {
  if (candidate != nullptr) return launch_as(*candidate, call, launcher);
  const std::optional<Candidate> known = winner(call);
  if (!known || !launch_as(*known, call, launcher)) launch(call, launcher);
  return true;
}

void GpuKernel::avoid_libraries(const LibraryFailure& failure) const {
  static std::atomic<bool> warned{false};
  avoids_libraries_ = true;
  log_message(warned.exchange(true) ? LogLevel::kInfo : LogLevel::kWarning, node().origin, ": ", failure.what(),
              ". Omnifer's own kernels take over, which may be slower. For the cure, run: omnifer doctor");
}

Launches GpuKernel::plan(const Call& call, Workplace& place, const Candidate* candidate) const {
  Launches launches = draft(call, place, candidate);
  load_awaited({&launches, 1}, place.context);
  return launches;
}

Launches GpuKernel::draft(const Call& call, Workplace& place, const Candidate* candidate) const {
  try {
    return plan_as_is(call, place, candidate);
  } catch (const LibraryFailure& failure) {
    if (candidate != nullptr) throw;
    avoid_libraries(failure);
    return plan_as_is(call, place, nullptr);
  }
}

std::optional<Launches> GpuKernel::draft_joined(std::span<const Step> steps, Workplace& place) const {
  Launches launches;
  Launcher launcher(place, launches, weights_);
  return joined->launch(steps, launcher) ? std::optional(std::move(launches)) : std::nullopt;
}

Launches GpuKernel::plan_as_is(const Call& call, Workplace& place, const Candidate* candidate) const {
  Launches launches;
  Launcher launcher(place, launches, weights_);
  launcher.may_call_libraries = !avoids_libraries_;
  if (!add_launches(call, launcher, candidate)) return {};
  return launches;
}

bool GpuKernel::add_launches(const Call& call, Launcher& launcher, const Candidate* candidate) const {
  std::optional<Call> staged;
  for (const auto& function : functions()) {
    for (const auto& [number, bytes] : function->alignments()) {
      const Operand& operand = operand_of(staged ? *staged : call, number);
      if (word_of(operand.data) % bytes == 0 || operand.count() == 0) continue;
      std::byte* data =
          number >= 0 ? aligned_copy(operand, launcher) : launcher.scratch(operand.count() * size_of(operand.dtype));
      if (!staged) staged = call;
      (number >= 0 ? staged->inputs[number] : staged->outputs[-1 - number]).data = data;
    }
  }
  if (!launch_chosen(staged ? *staged : call, launcher, candidate)) return false;
  for (size_t i = 0; staged && i < call.outputs.size(); ++i) {
    if (staged->outputs[i].data != call.outputs[i].data) launcher.copy(staged->outputs[i], call.outputs[i].data);
  }
  return true;
}

}  // namespace omnifer::cuda
