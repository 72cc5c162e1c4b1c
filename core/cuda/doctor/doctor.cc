// Gathers the reports: loads what was chosen, and tries it out.
#include "cuda/doctor/doctor.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/compiler/cache.h"
#include "cuda/doctor/report.h"
#include "cuda/doctor/trial.h"
#include "cuda/loader/files.h"
#include "cuda/loader/library_files.h"
#include "cuda/loader/settings.h"
#include "cuda/loader/survey.h"

namespace omnifer::cuda {
namespace {

constexpr const char* kLookAtTheGpu = "See whether the GPU is full, held by another process or faulty. Run: nvidia-smi";

// Only a load shows that a library works, and gives the full version of cuBLASLt. One that fails is turned down in the
// next survey, with its reason.
LibraryChoice survey_after_loading(const std::vector<Library>& libraries) {
  if (!gpus().empty()) {
    for (const Library library : libraries) {
      try {
        load(library);
      } catch (const Error& error) {
        if (error.code() != Code::kDevice) throw;
      }
    }
  }
  return *survey();
}

void add_problem(Report& report, const std::optional<Problem>& problem) {
  const auto same = [&](const Problem& other) { return other.cause == problem->cause; };
  if (problem && std::none_of(report.problems.begin(), report.problems.end(), same))
    report.problems.push_back(*problem);
}

Trial try_out(const Gpu& gpu, Library library, const Audience& audience, Report& report) {
  if (!report.choice.has_for(library, gpu)) {
    return {library, Trial::Outcome::kSkipped, cat("there is no ", name_of(library), " for this GPU")};
  }
  try {
    run_trial(gpu, library);
    return {library, Trial::Outcome::kPassed, ""};
  } catch (const Error& error) {
    // The kernel comes first, so it meets whatever is wrong with the GPU itself.
    const bool in_doubt = library == Library::kNvrtc || error.code() == Code::kOutOfMemory;
    add_problem(report, Problem{cat("the trial of a ", trial_name(library), " failed on cuda:", gpu.ordinal, ": ",
                                    error.what()),
                                in_doubt ? kLookAtTheGpu : replacement_cure(report.choice, library, audience)});
    return {library, Trial::Outcome::kFailed, error.what()};
  }
}

bool try_driver(const Gpu& gpu, Report& report) {
  try {
    run_copy_trial(gpu);
    return true;
  } catch (const Error& error) {
    add_problem(report, Problem{cat("a copy to cuda:", gpu.ordinal, " failed: ", error.what()), kLookAtTheGpu});
    return false;
  }
}

GpuReport check_gpu(const Gpu& gpu, const Audience& audience, Report& report) {
  GpuReport result{gpu, report.choice.can_use(gpu), report.choice.can_run(gpu), {}};
  add_problem(report, gpu_problem(report.choice, gpu, audience));
  if (result.usable && !report.optional_libraries)
    report.optional_libraries = optional_libraries(report.choice, gpu, audience);
  if (result.runs_compiled && !result.usable) result.runs_compiled = try_driver(gpu, report);
  for (const Library library : kLibraries) {
    if (!result.usable) break;
    result.trials.push_back(try_out(gpu, library, audience, report));
    // Omnifer's own kernels stand in for the other two.
    if (library == Library::kNvrtc && result.trials.back().outcome == Trial::Outcome::kFailed)
      result.usable = result.runs_compiled = false;
  }
  return result;
}

// Some releases of cuDNN ask for a part that they do not ship, and so get that of another cuDNN on the system.
std::optional<Problem> stray_part(const LibraryChoice& choice, const Audience& audience) {
  const FoundLibrary* chosen = choice.chosen(Library::kCudnn);
  if (chosen == nullptr) return std::nullopt;
  const std::vector<LibraryFile> parts = cudnn_parts(*chosen);
  for (const LibraryFile& file : loaded_library_files()) {
    const auto same = [&](const LibraryFile& part) { return real_path(part.path) == real_path(file.path); };
    if (is_part_of_cudnn(file) && file.version.major == kCudnnMajor && std::none_of(parts.begin(), parts.end(), same)) {
      return Problem{
          cat("the cuDNN in ", folder_of(chosen->path), " is mixed with ", file.path),
          "Remove the other cuDNN, or upgrade this one. " + replacement_cure(choice, Library::kCudnn, audience)};
    }
  }
  return std::nullopt;
}

Report diagnose(const Audience& audience) {
  if (in_forked_child()) return {.ok = false, .problems = {fork_problem()}};
  Report report{.choice = survey_after_loading({kLibraries.begin(), kLibraries.end()}),
                .config_file = config_path(),
                .cache_folder = writable_cache_folder()};
  const LibraryChoice& choice = report.choice;
  if (choice.gpu_present()) add_problem(report, driver_problem(choice));
  add_problem(report, settings_problem(choice));
  report.ok = !choice.gpu_present() || !choice.driver.gpus.empty();
  for (const Gpu& gpu : choice.driver.gpus) {
    report.gpus.push_back(check_gpu(gpu, audience, report));
    report.ok = report.ok && report.gpus.back().usable;
  }
  add_problem(report, stray_part(choice, audience));
  return report;
}

}  // namespace

void list_gpus(DeviceList& list) {
  const LibraryChoice choice = in_forked_child() ? LibraryChoice() : survey_after_loading({Library::kCublasLt});
  add_to_list(choice, list);
}

std::vector<Json::Member> doctor_report(std::string_view language) { return as_json(diagnose(audience_of(language))); }

}  // namespace omnifer::cuda
