// Collecting a model's functions for absent GPUs, and compiling them into a file.
#include "cuda/compiled/writing.h"

#include <algorithm>
#include <list>

#include "base/log.h"
#include "base/platform.h"
#include "cuda/compiled/gpus.h"
#include "cuda/device.h"
#include "cuda/gpu_device.h"
#include "cuda/joins/joins.h"
#include "cuda/loader/files.h"
#include "cuda/loader/survey.h"

namespace omnifer::cuda {
namespace {

// A GPU that runs nothing, and notes every function that the kernels of its nodes have.
class AbsentGpu : public GpuTraits {
 public:
  explicit AbsentGpu(Section section) : section_(std::move(section)) {
    const CommonFunctions common;
    for (const GpuFunction* function : common.all()) note(*function);
  }

  Place place() const override { return gpu_place(0); }
  std::unique_ptr<Stream> open_stream(const KernelOptions& /*options*/) override { refuse(); }
  Memory allocate(int64_t /*bytes*/) override { refuse(); }

  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                               Weights& /*weights*/) override {
    Target target = section_.target;
    for (const int64_t count : section_.multiprocessors) {
      target.multiprocessors = static_cast<int>(count);
      const KernelCensus census;
      std::vector<std::unique_ptr<GpuKernel>> kernels;
      for (const Node* node : nodes) kernels.push_back(make_kernel(*node, target, options));
      find_joins(kernels);
      for (const GpuFunction* function : census.functions()) note(*function);
    }
    return {};
  }

  Section compile() const {
    Section section = section_;
    std::vector<KernelSource> sources;
    for (const auto& [identity, source] : sources_) sources.push_back(source);
    log_message(LogLevel::kInfo, "compiling ", sources.size(), " kernels for ", section.architecture());
    const std::vector<std::string> code = compile_all(sources, section.architecture());
    for (size_t i = 0; const auto& [identity, source] : sources_) section.add(identity, code[i++]);
    const Version version = chosen_copy(Library::kNvrtc).version;
    section.cuda_version = version.major * 1000 + version.minor * 10;
    return section;
  }

 private:
  const Target& means() const override { return section_.target; }
  [[noreturn]] static void refuse() { fail(Code::kInternal, "a GPU that is only compiled for was used"); }

  void note(const GpuFunction& function) {
    if (const auto [entry, is_new] = sources_.try_emplace(function.identity()); is_new)
      entry->second = function.source();
  }

  Section section_;
  std::map<std::string, KernelSource> sources_;  // by identity
};

// This machine's GPU, with the means that it will have when it runs from the file.
class TunedGpu : public GpuDevice {
 public:
  TunedGpu(Context& context, const Target& target) : GpuDevice(context, target), name(context.gpu.name) {}

  const std::string name;
  const std::shared_ptr<Choices> choices = std::make_shared<Choices>();

 private:
  std::unique_ptr<GpuKernel> kernel_for(const Node& node, const Target& target, const KernelOptions& options) override {
    std::unique_ptr<GpuKernel> kernel = make_kernel(node, target, options);
    kernel->share_choices(choices);
    return kernel;
  }
};

void require_compiler_for(int capability) {
  const FoundLibrary compiler = chosen_copy(Library::kNvrtc);
  if (serves(compiler, {.capability = capability})) return;
  fail(Code::kDevice, "NVRTC ", compiler.version, " in ", folder_of(compiler.path), " has no code for sm_", capability,
       capability < kTuring ? ". Compile with the NVRTC of CUDA 12" : ". Compile with a later NVRTC");
}

[[noreturn]] void refuse_to_write(const std::string& path) {
  fail(Code::kInvalidArgument, "cannot write ", quote(path),
       ": its folder is missing, closed or full. Name another file");
}

std::string own_gpus() {
  std::vector<std::string> names;
  for (const Gpu& gpu : gpus()) names.push_back(cat("sm_", gpu.capability));
  if (!names.empty()) return join(names, ",");
  chosen_copy(Library::kNvrtc);  // whose absence would be the cause
  fail(Code::kInvalidArgument, "this machine has no GPU to compile for. Name the GPUs, such as sm_80,sm_90");
}

class CudaCompilation : public Compilation {
 public:
  explicit CudaCompilation(const std::vector<int>& capabilities) : sections_(sections_for(capabilities)) {
    for (const int capability : capabilities) require_compiler_for(capability);
  }

  void check_destination(const std::string& path) const override {
    std::error_code error;
    const bool is_taken = std::filesystem::exists(to_path(path), error);
    if (is_taken && !(is_file(path) && (path.ends_with(".kernels") || CompiledFile::starts_like_one(path))))
      fail(Code::kInvalidArgument, quote(path), " is there, and is no compiled file. Remove it, or name another file");
    const std::string trial = path + ".draft";
    if (!replace_file(trial, "")) refuse_to_write(path);
    std::filesystem::remove(to_path(trial), error);
  }

  std::vector<Device*> absent_devices() override {
    if (absent_.empty()) absent_ = std::list<AbsentGpu>(sections_.begin(), sections_.end());
    std::vector<Device*> all;
    for (AbsentGpu& gpu : absent_) all.push_back(&gpu);
    return all;
  }

  Device* present_device(std::optional<Place> wanted) override {
    if (!absent_.empty()) fail(Code::kInternal, "a compilation's own GPU is asked for too late");
    if (wanted == kHost) return nullptr;
    for (const Gpu& gpu : wanted ? std::vector{require_gpu(wanted->ordinal)} : gpus()) {
      const auto section = std::ranges::find(sections_, gpu.capability, &Section::capability);
      if (section == sections_.end() || section->is_ptx) continue;
      Context& context = Context::of(gpu.ordinal);
      Target target = section->target;
      target.multiprocessors = context.target.multiprocessors;
      Ints& counts = section->multiprocessors;
      if (std::ranges::count(counts, target.multiprocessors) == 0) counts.push_back(target.multiprocessors);
      std::ranges::sort(counts, std::greater());
      return &tuned_.emplace(context, target);
    }
    return nullptr;
  }

  std::vector<Json::Member> write(const Purpose& purpose, const std::string& path) override {
    CompiledFile file{.models = purpose.models, .settings = purpose.settings};
    std::vector<Json> sections;
    for (const AbsentGpu& gpu : absent_) {
      const Section& section = file.sections.emplace_back(gpu.compile());
      sections.push_back(Json::object({{"gpu", cat("sm_", section.capability)},
                                       {"code", section.is_ptx ? "ptx" : "machine"},
                                       {"kernels", section.functions.size()}}));
    }
    if (tuned_) {
      file.tuned_gpu = tuned_->name;
      file.choices = tuned_->choices->table();
    }
    const std::string bytes = file.encode(purpose.release);
    if (!replace_file(path, bytes)) refuse_to_write(path);
    return {{"file", path},
            {"bytes", bytes.size()},
            {"nvrtc", cat(chosen_copy(Library::kNvrtc).version)},
            {"sections", Json::array(sections)},
            {"tuned_on", tuned_ ? Json(file.tuned_gpu) : Json()},
            {"choices", file.choices.size()}};
  }

 private:
  std::vector<Section> sections_;
  std::list<AbsentGpu> absent_;
  std::optional<TunedGpu> tuned_;
};

}  // namespace

std::unique_ptr<Compilation> begin_compilation(std::string_view gpu_list) {
  return std::make_unique<CudaCompilation>(parse_gpus(gpu_list.empty() ? own_gpus() : std::string(gpu_list)));
}

}  // namespace omnifer::cuda
