// The doctor's report as text and as JSON.
#include "cuda/doctor/report.h"

#include <algorithm>
#include <set>

#include "cuda/loader/files.h"

namespace omnifer::cuda {
namespace {

const char* name_of(Trial::Outcome outcome) {
  return std::array{"passed", "failed", "skipped"}.at(static_cast<size_t>(outcome));
}

std::string cuda_version_of(const DriverFacts& driver) {
  return cat(driver.cuda_version / 1000, '.', driver.cuda_version % 1000 / 10);
}

std::string line(std::string label, std::string_view text) {
  constexpr size_t kWidth = 10;
  label.resize(std::max(kWidth, label.size() + 1), ' ');
  return cat(label, text, '\n');
}

std::string driver_text(const DriverFacts& driver) {
  if (driver.state == DriverFacts::State::kAbsent) return "none found";
  if (driver.cuda_version == 0) return driver.path + ", which does not work";
  return cat(driver.release, driver.release.empty() ? "" : " ", "for CUDA ", cuda_version_of(driver), ", ",
             driver.path);
}

std::string candidate_text(const FoundLibrary& candidate) {
  return cat(candidate.version, ", ", candidate.path, " (", candidate.origin.label, ')');
}

std::string gpu_text(const GpuReport& report) {
  const char* verdict = report.usable ? "works" : report.runs_compiled ? "runs compiled models only" : "cannot be used";
  std::string text =
      line(cat("cuda:", report.gpu.ordinal), cat(report.gpu, ", ", report.gpu.memory_bytes >> 20, " MiB, ", verdict));
  for (const Trial& trial : report.trials) {
    text += line("", cat(trial_name(trial.library), ' ', name_of(trial.outcome), trial.detail.empty() ? "" : ": ",
                         trial.detail));
  }
  return text;
}

std::string summary(const Report& report) {
  if (!report.ok && !report.gpus.empty() && std::ranges::all_of(report.gpus, &GpuReport::runs_compiled)) {
    std::set<std::string> names;
    for (const GpuReport& one : report.gpus) names.insert(cat("sm_", one.gpu.capability));
    return "The GPU runs only a model that has a compiled file. Where NVRTC is, run: omnifer compile MODEL --gpu " +
           join({names.begin(), names.end()}, ",");
  }
  if (!report.ok) return "There is a GPU that Omnifer cannot use.";
  if (report.gpus.empty()) return "There is no GPU to use: models run on the CPU.";
  return report.problems.empty() ? "All is well." : "The GPU can be used, with the limits above.";
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json driver_json(const DriverFacts& driver) {
  if (driver.state == DriverFacts::State::kAbsent) return {};
  return Json::object({{"version", text_or_null(driver.release)},
                       {"cuda_version", driver.cuda_version == 0 ? Json() : Json(cuda_version_of(driver))},
                       {"path", driver.path}});
}

std::vector<Json::Member> members_of(const FoundLibrary& candidate) {
  return {{"name", name_of(candidate.library)},
          {"version", cat(candidate.version)},
          {"cuda_major", candidate.cuda_major == 0 ? Json() : Json(candidate.cuda_major)},
          {"path", candidate.path},
          {"origin", candidate.origin.label}};
}

std::vector<Json::Member> members_of(const Gpu& gpu) {
  return {{"device", cat("cuda:", gpu.ordinal)},
          {"name", gpu.name},
          {"compute_capability", cat(gpu.capability / 10, '.', gpu.capability % 10)},
          {"memory_bytes", gpu.memory_bytes}};
}

Json libraries_json(const LibraryChoice& choice) {
  std::vector<Json> libraries;
  for (const Library library : kLibraries) {
    if (const FoundLibrary* chosen = choice.chosen(library)) libraries.push_back(Json::object(members_of(*chosen)));
  }
  return Json::array(libraries);
}

Json turned_down_json(const LibraryChoice& choice) {
  std::vector<Json> copies;
  for (const FoundLibrary& candidate : choice.candidates) {
    if (candidate.verdict.empty()) continue;
    std::vector<Json::Member> members = members_of(candidate);
    members.push_back({"reason", candidate.verdict});
    copies.push_back(Json::object(members));
  }
  return Json::array(copies);
}

Json problem_json(const Problem& problem) { return Json::object({{"cause", problem.cause}, {"cure", problem.cure}}); }

Json gpu_json(const GpuReport& report) {
  std::vector<Json> trials;
  for (const Trial& trial : report.trials) {
    trials.push_back(Json::object(
        {{"name", trial_name(trial.library)}, {"outcome", name_of(trial.outcome)}, {"detail", trial.detail}}));
  }
  std::vector<Json::Member> members = members_of(report.gpu);
  members.push_back({"usable", report.usable});
  members.push_back({"runs_compiled", report.runs_compiled});
  members.push_back({"trials", Json::array(trials)});
  return Json::object(members);
}

}  // namespace

const char* trial_name(Library library) {
  return std::array{"kernel", "product", "convolution"}.at(static_cast<size_t>(library));
}

std::string as_text(const Report& report) {
  const LibraryChoice& choice = report.choice;
  std::string text = line("Driver", driver_text(choice.driver));
  for (const GpuReport& gpu : report.gpus) text += gpu_text(gpu);
  for (const Library library : kLibraries) {
    const FoundLibrary* chosen = choice.chosen(library);
    text += line(name_of(library), chosen != nullptr ? candidate_text(*chosen) : "none chosen");
    for (const FoundLibrary& other : choice.candidates) {
      if (other.library != library || &other == chosen) continue;
      text += line("", cat("turned down ", candidate_text(other), ": it ", other.verdict));
    }
  }
  if (!report.config_file.empty()) {
    text += line("Config", report.config_file + (is_file(report.config_file) ? "" : " (there is none)"));
  }
  text += line("Cache", report.cache_folder.empty() ? "no folder can be written to; set OMNIFER_CACHE_DIR"
                                                    : report.cache_folder);
  if (const std::optional<Problem>& lack = report.optional_libraries) {
    text += '\n' + line("Optional", lack->cause + ". No model needs these, but some products are faster with them");
    text += line("", lack->cure);
  }
  for (const Problem& problem : report.problems)
    text += '\n' + line("Problem", problem.cause) + line("Cure", problem.cure);
  return cat(text, '\n', summary(report), '\n');
}

std::vector<Json::Member> as_json(const Report& report) {
  std::vector<Json> gpus;
  for (const GpuReport& gpu : report.gpus) gpus.push_back(gpu_json(gpu));
  std::vector<Json> problems;
  for (const Problem& problem : report.problems) problems.push_back(problem_json(problem));
  const LibraryChoice& choice = report.choice;
  return {{"ok", report.ok},
          {"gpus", Json::array(gpus)},
          {"driver", driver_json(choice.driver)},
          {"libraries", libraries_json(choice)},
          {"turned_down", turned_down_json(choice)},
          {"problems", Json::array(problems)},
          {"optional", report.optional_libraries ? problem_json(*report.optional_libraries) : Json()},
          {"searched", Json::array({choice.folders.begin(), choice.folders.end()})},
          {"config_file", text_or_null(report.config_file)},
          {"cache_folder", text_or_null(report.cache_folder)},
          {"text", as_text(report)}};
}

void add_to_list(const LibraryChoice& choice, DeviceList& list) {
  for (const Gpu& gpu : choice.usable_gpus()) list.devices.push_back(Json::object(members_of(gpu)));
  list.details.push_back({"driver", driver_json(choice.driver)});
  list.details.push_back({"libraries", libraries_json(choice)});
}

}  // namespace omnifer::cuda
