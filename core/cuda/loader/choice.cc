// Chooses one consistent set of libraries: a pure function of what was found.
#include "cuda/loader/choice.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "cuda/loader/driver.h"

namespace omnifer::cuda {
namespace {

bool contains(const std::vector<int>& numbers, int number) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

// False while the minor is not known.
bool is_before(const Version& version, int major, int minor) {
  return version.major == major && version.minor >= 0 && version.minor < minor;
}

// What pip and conda install on Arm is built for servers, and fails on a Jetson's GPU.
void prefer_jetpack(std::vector<FoundLibrary>& candidates) {
  for (FoundLibrary& candidate : candidates) {
    Rank& rank = candidate.origin.rank;
    if (rank == Rank::kProgram || rank == Rank::kEnvironment) rank = Rank::kAfterJetPack;
  }
  std::stable_partition(candidates.begin(), candidates.end(),
                        [](const FoundLibrary& candidate) { return candidate.origin.rank != Rank::kAfterJetPack; });
}

// The best copy of each library for one CUDA major.
struct Set {
  int cuda_major = 0;
  std::array<int, 3> indices = {-1, -1, -1};

  int& operator[](Library library) { return indices.at(static_cast<size_t>(library)); }
  int operator[](Library library) const { return indices.at(static_cast<size_t>(library)); }
};

class Chooser {
 public:
  Chooser(LibraryChoice& choice, const Examine& examine) : choice_(choice), examine_(examine) {}

  void run(bool with_cudnn) {
    std::vector<Set> sets = best_sets();
    choice_.covers_cudnn = with_cudnn || sets.size() != 1;
    for (Set& set : sets) {
      if (choice_.covers_cudnn) set[Library::kCudnn] = pick(Library::kCudnn, set.cuda_major);
    }
    const auto best = std::min_element(sets.begin(), sets.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
    if (best != sets.end() && best->indices != Set().indices) {
      choice_.cuda_major = best->cuda_major;
      choice_.indices = best->indices;
    }
    for (FoundLibrary& candidate : choice_.candidates) {
      if (&candidate == choice_.chosen(candidate.library)) continue;
      candidate.verdict = verdict(candidate);
    }
  }

 private:
  const std::vector<Gpu>& gpus() const { return choice_.driver.gpus; }

  int served_by(const FoundLibrary& candidate) const {
    return static_cast<int>(
        std::count_if(gpus().begin(), gpus().end(), [&](auto& gpu) { return serves(candidate, gpu); }));
  }

  bool is_in_use(Library library) const {
    return std::any_of(choice_.candidates.begin(), choice_.candidates.end(),
                       [&](const FoundLibrary& one) { return one.library == library && one.in_use; });
  }

  // What rules a candidate out whatever else was found, as far as it is known; or "".
  std::string objection(const FoundLibrary& candidate) const {
    if (candidate.library == Library::kCudnn) {
      if (candidate.version.major != kCudnnMajor) return cat("is not cuDNN ", kCudnnMajor);
      // The parts of cuDNN find each other by names that all its builds share.
      for (const FoundLibrary& other : choice_.candidates) {
        const bool binds = other.library == Library::kCudnn && other.version.major == kCudnnMajor &&
                           other.origin.rank == Rank::kLoaded;
        if (binds && candidate.origin.rank != Rank::kLoaded && !candidate.in_use) {
          return "cannot join the other cuDNN that this process has loaded";
        }
      }
    }
    if (!candidate.defect.empty()) return candidate.defect;
    const int major = candidate.cuda_major;
    if (major == 0) return "";
    if (major < kCudaMajors.back() || major > kCudaMajors.front()) {
      return cat("is built for CUDA ", major, ", which is not supported: Omnifer needs CUDA 12 or 13");
    }
    if (!driver_supports(choice_.driver, major)) {
      return cat("is built for CUDA ", major, ", but ", driver_limit(choice_.driver));
    }
    if (candidate.examined && !gpus().empty() && served_by(candidate) == 0) return cat("has no code for ", gpus()[0]);
    return "";
  }

  // The first copy that serves every GPU, or else the one that serves the most; -1 if there is none.
  int pick(Library library, int cuda_major) {
    int best = -1;
    int most = -1;
    for (int index = 0; FoundLibrary& candidate : choice_.candidates) {
      const int own_index = index++;
      const bool may_fit = candidate.cuda_major == cuda_major || candidate.cuda_major == 0;
      if (candidate.library != library || !may_fit || !objection(candidate).empty()) continue;
      if (!candidate.examined) examine_(candidate);
      candidate.examined = true;
      if (candidate.cuda_major != cuda_major || !objection(candidate).empty()) continue;
      if (is_in_use(library) && !candidate.in_use) continue;
      if (served_by(candidate) > most) std::tie(best, most) = std::tuple(own_index, served_by(candidate));
      if (candidate.in_use || most == static_cast<int>(gpus().size())) break;
    }
    return best;
  }

  // The sets, still without cuDNN, whose NVRTC serves the most GPUs, and then whose cuBLASLt does.
  std::vector<Set> best_sets() {
    std::vector<Set> sets;
    std::pair best(-2, -2);
    for (const int major : kCudaMajors) {
      const bool bound = std::any_of(choice_.candidates.begin(), choice_.candidates.end(),
                                     [&](auto& other) { return other.in_use && other.cuda_major != major; });
      if (bound || !driver_supports(choice_.driver, major)) continue;
      const Set set{major, {pick(Library::kNvrtc, major), pick(Library::kCublasLt, major), -1}};
      const auto served = [&](Library library) { return set[library] >= 0 ? served_by(at(set[library])) : -1; };
      const std::pair worth(served(Library::kNvrtc), served(Library::kCublasLt));
      if (worth > best) sets.clear();
      if (worth >= best) sets.push_back(set);
      best = std::max(best, worth);
    }
    return sets;
  }

  // Lowest first: a set with cuDNN, then the one with the best origins. A tie goes to the newer CUDA.
  std::pair<bool, std::vector<Rank>> order(const Set& set) const {
    std::vector<Rank> ranks;
    for (const int index : set.indices) {
      if (index >= 0) ranks.push_back(at(index).origin.rank);
    }
    std::sort(ranks.begin(), ranks.end());
    return {set[Library::kCudnn] < 0, ranks};
  }

  std::string verdict(const FoundLibrary& candidate) const {
    if (std::string reason = objection(candidate); !reason.empty()) return reason;
    if (candidate.cuda_major != 0 && candidate.cuda_major != choice_.cuda_major) {
      return cat("is built for CUDA ", candidate.cuda_major, ", but the libraries chosen are for CUDA ",
                 choice_.cuda_major);
    }
    const FoundLibrary* chosen = choice_.chosen(candidate.library);
    if (chosen == nullptr) return "was not examined";
    if (chosen < &candidate) return "comes later in the search than the copy that was chosen";
    return served_by(candidate) < served_by(*chosen) ? "serves fewer GPUs than the copy that was chosen"
                                                     : "was found after another copy had been loaded";
  }

  const FoundLibrary& at(int index) const { return choice_.candidates.at(static_cast<size_t>(index)); }

  LibraryChoice& choice_;
  const Examine& examine_;
};

}  // namespace

const FoundLibrary* LibraryChoice::chosen(Library library) const {
  const int index = indices.at(static_cast<size_t>(library));
  return index < 0 ? nullptr : &candidates.at(static_cast<size_t>(index));
}

bool LibraryChoice::has_for(Library library, const Gpu& gpu) const {
  return chosen(library) != nullptr && serves(*chosen(library), gpu);
}

bool LibraryChoice::can_run(const Gpu& gpu) const {
  return driver.state == DriverFacts::State::kReady && gpu.capability >= kOldestCapability &&
         !contains(driver.prohibited, gpu.ordinal);
}

bool LibraryChoice::can_use(const Gpu& gpu) const {
  return can_run(gpu) && settings_error.empty() && has_for(Library::kNvrtc, gpu);
}

std::vector<Gpu> LibraryChoice::usable_gpus() const {
  std::vector<Gpu> usable = driver.gpus;
  std::erase_if(usable, [&](const Gpu& gpu) { return !can_use(gpu); });
  return usable;
}

bool LibraryChoice::gpu_present() const {
  // The driver gets as far as these only where its kernel module has found a GPU.
  const bool driver_saw_one = driver.error == CUDA_ERROR_SYSTEM_NOT_READY ||
                              driver.error == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
                              driver.error == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
  return !driver.gpus.empty() || (!machine.gpus_hidden && (machine.has_gpu || driver_saw_one));
}

LibraryChoice choose(Findings findings, const Examine& examine, bool with_cudnn) {
  LibraryChoice choice{std::move(findings)};
  if (choice.machine.kind == Machine::Kind::kJetson) prefer_jetpack(choice.candidates);
  Chooser(choice, examine).run(with_cudnn);
  return choice;
}

bool driver_supports(const DriverFacts& driver, int cuda_major) {
  return driver.cuda_version == 0 || driver.cuda_version / 1000 >= cuda_major;
}

bool serves(const FoundLibrary& candidate, const Gpu& gpu) {
  switch (candidate.library) {
    case Library::kNvrtc: {
      // Our kernels for Hopper use instructions that came with CUDA 12.1.
      const bool too_early = gpu.capability == 90 && candidate.version.major == 12 && candidate.version.minor == 0;
      return !too_early && contains(candidate.architectures, gpu.capability);
    }
    case Library::kCudnn:
      if (gpu.capability >= kBlackwell) return !is_before(candidate.version, kCudnnMajor, 7);
      return gpu.capability >= kTuring || candidate.version.minor < 11;
    case Library::kCublasLt: break;
  }
  if (gpu.capability >= kBlackwell) return !is_before(candidate.version, 12, 8);
  return gpu.capability >= (candidate.cuda_major >= 13 ? kTuring : kOldestCapability);
}

void append(std::string& text, const Gpu& gpu) { text += cat(gpu.name, " (sm_", gpu.capability, ')'); }

std::string driver_limit(const DriverFacts& driver) {
  return cat(driver.release.empty() ? "the driver" : "driver " + driver.release, " supports only CUDA ",
             driver.cuda_version / 1000, '.', driver.cuda_version % 1000 / 10);
}

}  // namespace omnifer::cuda
