// Says why a GPU or a library cannot be used, and what to do about it: pure functions of the choice.
#include "cuda/loader/cures.h"

#include <algorithm>

#include "base/platform.h"
#include "base/text.h"
#include "cuda/loader/driver.h"
#include "cuda/loader/files.h"
#include "cuda/loader/search.h"

namespace omnifer::cuda {
namespace {

using Kind = Machine::Kind;

constexpr const char* kUseTheCpu = "Use device \"cpu\".";

// What to install.
struct Order {
  int cuda_major = 0;
  std::vector<Library> libraries;
  bool replace = false;    // copies that do not work may be in the way
  bool old_cudnn = false;  // for a GPU before Turing

  bool has(Library library) const { return std::ranges::count(libraries, library) > 0; }
};

bool has_gpu_before_turing(const LibraryChoice& choice) {
  const std::vector<Gpu>& gpus = choice.driver.gpus;
  return std::any_of(gpus.begin(), gpus.end(),
                     [](const Gpu& gpu) { return gpu.capability >= kOldestCapability && gpu.capability < kTuring; });
}

int newest_fitting_major(const LibraryChoice& choice) {
  return driver_supports(choice.driver, 13) && !has_gpu_before_turing(choice) ? 13 : 12;
}

// Those that are wanted, for the CUDA of the chosen set if that can work at all.
Order order_of(const LibraryChoice& choice, std::vector<Library> wanted, int cuda_major = 0) {
  const int newest = newest_fitting_major(choice);
  if (cuda_major == 0) cuda_major = choice.cuda_major == 0 ? newest : std::min(choice.cuda_major, newest);
  Order order{cuda_major, std::move(wanted), false, has_gpu_before_turing(choice)};
  for (const FoundLibrary& candidate : choice.candidates) {
    // The wheels of cuDNN for either CUDA hold the same files.
    const bool same_files = candidate.library == Library::kCudnn || candidate.cuda_major == order.cuda_major;
    if (order.has(candidate.library) && same_files) order.replace = true;
  }
  return order;
}

std::string wheel_of(Library library, const Order& order) {
  if (library == Library::kCudnn) {
    return cat("\"nvidia-cudnn-cu", order.cuda_major, order.old_cudnn ? ">=9,<9.11\"" : "==9.*\"");
  }
  const char* name = library == Library::kNvrtc ? "nvidia-cuda-nvrtc" : "nvidia-cublas";
  return order.cuda_major == 12 ? cat(name, "-cu12") : cat('"', name, "==", order.cuda_major, ".*\"");
}

std::string wheels_of(const Order& order) {
  std::string text;
  for (const Library library : order.libraries) text += ' ' + wheel_of(library, order);
  return text;
}

std::string install(Order order, const LibraryChoice& choice, const Audience& audience) {
  if (choice.machine.kind == Kind::kJetson) return "Run: sudo apt install nvidia-jetpack";
  if (audience.language == "python") {
    return cat("Run: pip install", order.replace ? " --force-reinstall --no-deps" : "", wheels_of(order));
  }
  if (audience.language == "julia") {
    return order.has(Library::kCudnn)
               ? "Run: julia -e 'using Pkg; Pkg.add([\"CUDA\", \"cuDNN\"]); Pkg.update(); using CUDA, cuDNN'"
               : "Run: julia -e 'using Pkg; Pkg.add(\"CUDA\"); Pkg.update(); using CUDA'";
  }
  if (audience.in_conda) {
    const char* cudnn = order.old_cudnn ? " \"cudnn>=9,<9.11\"" : " cudnn=9";
    return cat("Run: conda install -c conda-forge cuda-nvrtc", order.has(Library::kCublasLt) ? " libcublas" : "",
               order.has(Library::kCudnn) ? cudnn : "", " cuda-version=", order.cuda_major);
  }
  // pip replaces the whole of a target's nvidia folder, so it must also be given what may be there.
  std::vector<Library> all(kLibraries.begin(), kLibraries.end());
  std::erase_if(all, [&](Library library) { return !order.has(library) && choice.chosen(library) == nullptr; });
  order.libraries = std::move(all);
  const bool no_home = audience.download_folder.empty();
  return cat(no_home ? "Choose a FOLDER and name it in OMNIFER_CUDA_PATH. " : "",
             "Run: pip install --upgrade --target ", no_home ? "FOLDER" : '"' + audience.download_folder + '"',
             wheels_of(order));
}

std::string install_driver(const Machine& machine) {
  if (machine.kind == Kind::kJetson) {
    return "Install JetPack 6 or later. A Jetson that is tied to CUDA 10 or 11 (Nano, TX1, TX2, Xavier) is not "
           "supported.";
  }
  const std::string advice = "Install NVIDIA's driver 580 or later (525 is enough for CUDA 12)";
  if (machine.kind == Kind::kLinux) {
    return advice + (machine.in_container ? " on the host, and start the container with: docker run --gpus all"
                                          : " and reboot. On Ubuntu, run: sudo ubuntu-drivers install");
  }
  return advice + (machine.kind == Kind::kWsl ? " in Windows, not inside WSL," : "") +
         " from https://www.nvidia.com/drivers";
}

std::string cure_failed_driver(const LibraryChoice& choice) {
  switch (choice.driver.error) {
    case CUDA_ERROR_NOT_INITIALIZED:
      return "This is what a process gets that was forked after another library had started CUDA. " +
             fork_problem().cure;
    case CUDA_ERROR_SYSTEM_NOT_READY: return "Run: sudo systemctl start nvidia-fabricmanager";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "This file and the kernel's module are of different releases. Reboot if the driver was updated, and take "
             "any compat folder out of LD_LIBRARY_PATH.";
    default: return "See what nvidia-smi says. " + install_driver(choice.machine);
  }
}

std::string describe(const FoundLibrary& candidate) {
  return cat(name_of(candidate.library), ' ', candidate.version, " in ", folder_of(candidate.path));
}

// The first copy that was turned down stands for all: the doctor lists the rest.
std::string why_absent(const LibraryChoice& choice, Library library) {
  for (const FoundLibrary& candidate : choice.candidates) {
    if (candidate.library == library) return cat(describe(candidate), ' ', candidate.verdict);
  }
  return cat(name_of(library), " was not found");
}

// Whether an NVRTC that could otherwise be used was released before the GPU.
bool is_too_new(const LibraryChoice& choice, const Gpu& gpu) {
  return std::any_of(choice.candidates.begin(), choice.candidates.end(), [&](const FoundLibrary& candidate) {
    return !candidate.architectures.empty() && gpu.capability >= kTuring && !serves(candidate, gpu);
  });
}

}  // namespace

Audience audience_of(std::string_view language) {
  if (language.empty()) {
    const std::string program = file_name_of(executable_path());
    language = program.starts_with("python") ? "python" : program.starts_with("julia") ? "julia" : "c";
  }
  return {std::string(language), !environment("CONDA_PREFIX").empty(), download_folder()};
}

void append(std::string& text, const Problem& problem) { text += cat(problem.cause, ". ", problem.cure); }

std::optional<Problem> driver_problem(const LibraryChoice& choice) {
  const DriverFacts& driver = choice.driver;
  if (driver.gpus.empty() && choice.machine.gpus_hidden) {
    return Problem{"CUDA_VISIBLE_DEVICES hides every GPU", "Unset it."};
  }
  switch (driver.state) {
    case DriverFacts::State::kAbsent:
      if (choice.gpu_present()) return Problem{"there is an NVIDIA GPU, but no driver", install_driver(choice.machine)};
      return Problem{"found no NVIDIA GPU and no driver",
                     cat(kUseTheCpu, " If this machine does have one: ", install_driver(choice.machine))};
    case DriverFacts::State::kStub:
      return Problem{cat(driver.path, " is the toolkit's stub, not a driver"),
                     "Remove that link or take its folder out of LD_LIBRARY_PATH. " + install_driver(choice.machine)};
    case DriverFacts::State::kFailed:
      return Problem{cat("the NVIDIA driver does not start: ", driver.failure), cure_failed_driver(choice)};
    case DriverFacts::State::kTooOld:
      return Problem{driver_limit(driver) + ", and CUDA 10 and 11 are not supported", install_driver(choice.machine)};
    case DriverFacts::State::kReady: break;
  }
  if (!driver.gpus.empty()) return std::nullopt;
  return Problem{"the NVIDIA driver sees no GPU", "Check CUDA_VISIBLE_DEVICES, and see what nvidia-smi says."};
}

std::optional<Problem> running_problem(const LibraryChoice& choice, const Gpu& gpu) {
  if (choice.can_run(gpu)) return std::nullopt;
  if (gpu.capability < kOldestCapability) {
    return Problem{cat(gpu, " is too old: it needs CUDA 11 or earlier, and CUDA 10 and 11 are not supported"),
                   kUseTheCpu};
  }
  if (auto problem = driver_problem(choice)) return problem;
  return Problem{cat("the compute mode of ", gpu, " is Prohibited"), "Run: sudo nvidia-smi --compute-mode=DEFAULT"};
}

std::optional<Problem> gpu_problem(const LibraryChoice& choice, const Gpu& gpu, const Audience& audience) {
  if (choice.can_use(gpu)) return std::nullopt;
  if (auto problem = running_problem(choice, gpu)) return problem;
  if (auto problem = settings_problem(choice)) return problem;
  const FoundLibrary* compiler = choice.chosen(Library::kNvrtc);
  if (compiler == nullptr && !is_too_new(choice, gpu)) return library_problem(choice, Library::kNvrtc, audience);
  return Problem{
      compiler != nullptr ? cat(describe(*compiler), " has no code for ", gpu) : why_absent(choice, Library::kNvrtc),
      install(order_of(choice, {Library::kNvrtc}, newest_fitting_major(choice)), choice, audience)};
}

std::optional<Problem> library_problem(const LibraryChoice& choice, Library library, const Audience& audience) {
  if (choice.chosen(library) != nullptr) return std::nullopt;
  if (choice.driver.state == DriverFacts::State::kTooOld) return driver_problem(choice);
  return Problem{why_absent(choice, library), install(order_of(choice, {library}), choice, audience)};
}

std::optional<Problem> optional_libraries(const LibraryChoice& choice, const Gpu& gpu, const Audience& audience) {
  std::vector<Library> lacking;
  std::vector<std::string> causes;
  for (const Library library : {Library::kCublasLt, Library::kCudnn}) {
    if (choice.has_for(library, gpu)) continue;
    const FoundLibrary* chosen = choice.chosen(library);
    lacking.push_back(library);
    causes.push_back(chosen != nullptr ? cat(describe(*chosen), " has no code for ", gpu)
                                       : why_absent(choice, library));
  }
  if (lacking.empty()) return std::nullopt;
  return Problem{join(causes, ", and "), install(order_of(choice, lacking), choice, audience)};
}

std::optional<Problem> settings_problem(const LibraryChoice& choice) {
  if (choice.settings_error.empty()) return std::nullopt;
  return Problem{choice.settings_error, "Correct it or remove it."};
}

std::string replacement_cure(const LibraryChoice& choice, Library library, const Audience& audience) {
  return install(order_of(choice, {library}, choice.cuda_major), choice, audience);
}

Problem fork_problem() {
  return {"this process was forked after CUDA had started, so it cannot use a GPU",
          "Spawn it instead; in Python: multiprocessing.set_start_method(\"spawn\")"};
}

}  // namespace omnifer::cuda
