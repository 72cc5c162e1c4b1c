// Whether a compiled file fits a session, and the device that runs from it.
#include "cuda/compiled/using.h"

#include <algorithm>
#include <cctype>

#include "base/immortal.h"
#include "base/log.h"
#include "cuda/device.h"
#include "cuda/gpu_device.h"
#include "cuda/loader/files.h"
#include "cuda/loader/survey.h"

namespace omnifer::cuda {
namespace {

std::string name_of(const Precompiled& precompiled) {
  return precompiled.bytes != nullptr ? "the compiled file that was given" : quote(precompiled.path);
}

std::string command_for(const Precompiled& precompiled, const Gpu& gpu) {
  return cat("omnifer compile ", precompiled.model_path.empty() ? "MODEL" : '"' + precompiled.model_path + '"',
             " --gpu sm_", gpu.capability, precompiled.settings);
}

std::string as_other_cure(std::string cure) {
  cure[0] = static_cast<char>(std::tolower(cure[0]));
  return "To compile here instead, " + cure;
}

// It calls neither cuBLASLt nor cuDNN, even where they are.
class CompiledGpu : public GpuDevice {
 public:
  CompiledGpu(Context& context, const Target& target, Section section, Choices::Table choices, std::string name,
              std::string command)
      : GpuDevice(context, target),
        gpu_(context.gpu),
        section_(std::make_shared<const Section>(std::move(section))),
        choices_(choices.empty() ? nullptr : std::make_shared<Choices>(std::move(choices))),
        name_(std::move(name)),
        command_(std::move(command)) {
    context.offer(section_);
    // Outputs outlive their session, and may be copied with one of these.
    const CommonFunctions common;
    try {
      context.load(common.all());
    } catch (const Error& error) {
      if (error.code() != Code::kDevice) throw;
      throw Unfit(cat("is refused by the driver (", error.what(), ')'));
    }
  }

 private:
  // Null unless the file has all its functions.
  std::unique_ptr<GpuKernel> find_kernel(const Node& node, Target target, int64_t multiprocessors,
                                         const KernelOptions& options) const {
    target.multiprocessors = static_cast<int>(multiprocessors);
    const KernelCensus census;
    std::unique_ptr<GpuKernel> kernel = make_kernel(node, target, options);
    const auto is_there = [&](const GpuFunction* function) { return section_->has(function->identity()); };
    return std::ranges::all_of(census.functions(), is_there) ? std::move(kernel) : nullptr;
  }

  std::unique_ptr<GpuKernel> kernel_for(const Node& node, const Target& target, const KernelOptions& options) override {
    std::unique_ptr<GpuKernel> kernel = find_kernel(node, target, target.multiprocessors, options);
    for (const int64_t count : section_->multiprocessors) {
      const bool suits = count < target.multiprocessors || count == section_->multiprocessors.back();
      if (kernel == nullptr && suits) kernel = find_kernel(node, target, count, options);
    }
    if (kernel == nullptr) {
      require_compiler(node);
      kernel = make_kernel(node, target, options);
    }
    if (choices_ != nullptr) kernel->share_choices(choices_);
    return kernel;
  }

  bool can_run(const Join& join) const override {
    return std::ranges::all_of(join.functions(),
                               [&](const auto& function) { return section_->has(function->identity()); });
  }

  void require_compiler(const Node& node) {
    const std::string lack = cat(name_, " lacks a kernel for ", node.origin);
    const std::string cure = cat("with these inputs as an example: ", command_, " INPUTS.npz");
    if (const std::optional<Problem> problem = compiling_problem(gpu_)) {
      fail(Code::kDevice, lack, ", and ", problem->cause, ". Make the file again where NVRTC is, ", cure, ". ",
           as_other_cure(problem->cure));
    }
    if (!has_warned_.exchange(true))
      log_message(LogLevel::kWarning, lack, ", so NVRTC compiles it. Make the file again, ", cure);
  }

  const Gpu gpu_;
  const std::shared_ptr<const Section> section_;
  const std::shared_ptr<Choices> choices_;
  const std::string name_;
  const std::string command_;
  std::atomic<bool> has_warned_{false};
};

void check_purpose(const CompiledFile& file, const Precompiled& precompiled) {
  if (std::ranges::count(file.models, precompiled.fingerprint()) == 0) throw Unfit("was made for another model");
  if (file.settings != precompiled.settings)
    throw Unfit(file.settings.empty() ? "was made with the default settings" : "was made with" + file.settings);
}

Section& section_for(CompiledFile& file, const Gpu& gpu) {
  Section* best = nullptr;
  std::vector<std::string> listed;
  for (Section& section : file.sections) {
    if (!section.is_ptx) listed.push_back(cat("sm_", section.capability));
    const bool serves = section.is_ptx ? section.capability <= gpu.capability : section.capability == gpu.capability;
    if (serves && (best == nullptr || best->is_ptx)) best = &section;  // machine code comes first, and PTX rises
  }
  // A kernel for the GPU itself is faster than one from PTX.
  if (best == nullptr || (best->is_ptx && !compiling_problem(gpu)))
    throw Unfit(cat("was made for ", join(listed, ", "), ", and this is ", gpu));
  // A driver runs the machine code of every minor of its CUDA, but reads no PTX that is newer than itself.
  const int needed = best->is_ptx ? best->cuda_version : best->cuda_version / 1000 * 1000;
  if (driver_cuda_version() < needed) {
    throw Unfit(cat("needs a driver for CUDA ", needed / 1000, '.', needed % 1000 / 10,
                    best->is_ptx ? " on a GPU that it was not made for" : ", since that NVRTC made it"));
  }
  return *best;
}

// Sessions that have one file share its device, and with that their weights.
struct OpenFiles {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Device>> devices;
};

std::shared_ptr<Device> open_file(const Gpu& gpu, std::string_view bytes, const Precompiled& precompiled) {
  CompiledFile file = CompiledFile::decode(bytes, precompiled.release);
  check_purpose(file, precompiled);
  Section& section = section_for(file, gpu);
  Context& context = Context::of(gpu.ordinal);
  if (section.target.shared_bytes > context.target.shared_bytes)
    throw Unfit(cat("needs more shared memory than ", gpu, " has"));
  log_message(LogLevel::kInfo, "cuda:", gpu.ordinal, " runs the kernels for ", section.architecture(), " in ",
              name_of(precompiled));

  auto& open = immortal<OpenFiles>();
  const std::string key = cat(gpu.ordinal, ' ', std::hash<std::string_view>()(bytes));
  const std::scoped_lock lock(open.mutex);
  std::erase_if(open.devices, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<Device> device = open.devices[key].lock()) return device;
  Target target = section.target;
  target.multiprocessors = context.target.multiprocessors;
  if (file.tuned_gpu != gpu.name) file.choices.clear();
  auto device = std::make_shared<CompiledGpu>(context, target, std::move(section), std::move(file.choices),
                                              name_of(precompiled), command_for(precompiled, gpu));
  open.devices[key] = device;
  return device;
}

}  // namespace

std::shared_ptr<Device> session_device(int ordinal, const Precompiled& precompiled) {
  const Gpu gpu = require_gpu(ordinal);
  std::string objection;
  try {
    if (precompiled.bytes != nullptr) return open_file(gpu, *precompiled.bytes, precompiled);
    if (const std::optional<std::string> bytes = read_file(precompiled.path))
      return open_file(gpu, *bytes, precompiled);
    if (is_file(precompiled.path)) throw Unfit("cannot be read");
    if (precompiled.is_named) throw Unfit("is not there");
  } catch (const Unfit& unfit) {
    objection = cat(name_of(precompiled), ' ', unfit.what());
  }
  const std::string command = command_for(precompiled, gpu);
  if (const std::optional<Problem> problem = compiling_problem(gpu)) {
    fail(Code::kDevice, "cannot use cuda:", ordinal, ": ", problem->cause, ", and ",
         objection.empty() ? "the model has no compiled file" : objection, ". Make one where NVRTC is, with: ", command,
         ". ", as_other_cure(problem->cure));
  }
  std::shared_ptr<Device> compiling = unowned(device(ordinal));
  if (!objection.empty())
    log_message(LogLevel::kWarning, objection, ", so NVRTC compiles the model. To make it again, run: ", command);
  return compiling;
}

}  // namespace omnifer::cuda
