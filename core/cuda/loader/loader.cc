// The process's one loader: it starts the driver once, and loads each library when it is first needed.
#include "cuda/loader/loader.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/immortal.h"
#include "base/log.h"
#include "base/platform.h"
#include "cuda/loader/cures.h"
#include "cuda/loader/files.h"
#include "cuda/loader/open.h"
#include "cuda/loader/search.h"
#include "cuda/loader/survey.h"
#include "cuda/loader/system.h"

namespace omnifer::cuda {
namespace {

using Shared = std::shared_ptr<const LibraryChoice>;

std::atomic<bool> cuda_started{false};
std::atomic<bool> forked{false};

// Comes before any lock is taken, since in a forked child a thread that is gone may hold it.
void refuse_forked_child() {
  if (forked) fail(Code::kDevice, fork_problem());
}

struct StartedDriver {
  Driver table;
  Findings findings;  // the machine and the driver

  StartedDriver() {
    call_in_forked_child([] { forked = cuda_started.load(); });
    findings.machine = this_machine();
    cuda_started = true;
    findings.driver = start_driver(table);
    cuda_started = !findings.driver.gpus.empty();
    // A container may lack the file by which the system tells.
    for (const Gpu& gpu : findings.driver.gpus) {
      if (gpu.capability == kJetsonOrin) findings.machine.kind = Machine::Kind::kJetson;
    }
  }
};

const StartedDriver& started_driver() {
  refuse_forked_child();
  return immortal<StartedDriver>();
}

// The choice stays open as long as it can: another library, such as PyTorch, may load its own copies at any time, and
// from then on those are the ones to use.
class Selection {
 public:
  void add_folder(std::string folder) {
    const std::scoped_lock lock(mutex_);
    if (std::find(added_.begin(), added_.end(), folder) != added_.end()) return;
    added_.push_back(std::move(folder));
    last_ = nullptr;
  }

  Shared fresh(bool with_cudnn) {
    const Findings& known = started_driver().findings;
    const std::scoped_lock lock(mutex_);
    return choose_again(known, with_cudnn);
  }

  // The last choice if it `will_do`, since a search takes milliseconds. One that fails is always tried again.
  template <class Test>
  Shared recent(bool with_cudnn, Test will_do) {
    const Findings& known = started_driver().findings;
    const std::scoped_lock lock(mutex_);
    return last_ != nullptr && will_do(*last_) ? last_ : choose_again(known, with_cudnn);
  }

  // Chooses a copy to load, and holds later choices to it and to its CUDA major.
  FoundLibrary take(Library library) {
    const Findings& known = started_driver().findings;
    const std::scoped_lock lock(mutex_);
    FoundLibrary candidate = need(*choose_again(known, library == Library::kCudnn), library);
    candidate.in_use = true;
    return taken_[library] = candidate;
  }

  // Takes in what the loading has shown: the full version, or a defect.
  void settle(const FoundLibrary& candidate) {
    const std::scoped_lock lock(mutex_);
    if (candidate.defect.empty()) {
      taken_[candidate.library] = candidate;
      return;
    }
    taken_.erase(candidate.library);
    defects_[candidate.path] = candidate.defect;
    last_ = nullptr;
  }

  static const FoundLibrary& need(const LibraryChoice& choice, Library library) {
    if (auto problem = settings_problem(choice)) fail(Code::kDevice, *problem);
    if (auto problem = library_problem(choice, library, audience_of())) fail(Code::kDevice, *problem);
    return *choice.chosen(library);
  }

 private:
  Shared choose_again(Findings findings, bool with_cudnn) {
    std::vector<FoundLibrary> in_use;
    for (const auto& [library, candidate] : taken_) in_use.push_back(candidate);
    search(added_, in_use, findings);
    const std::vector<Gpu> known_gpus = findings.driver.gpus;
    const auto examine_once = [&](FoundLibrary& candidate) {
      examine(candidate, known_gpus);
      if (const auto found = defects_.find(candidate.path); found != defects_.end()) candidate.defect = found->second;
    };
    return last_ = std::make_shared<const LibraryChoice>(choose(std::move(findings), examine_once, with_cudnn));
  }

  std::mutex mutex_;
  std::vector<std::string> added_;
  std::map<Library, FoundLibrary> taken_;
  std::map<std::string, std::string> defects_;  // of the copies that failed to load, by path
  Shared last_;
};

Selection& selection() { return immortal<Selection>(); }

Shared choice_with(Library library) {
  return selection().recent(library == Library::kCudnn,
                            [&](const LibraryChoice& choice) { return choice.chosen(library) != nullptr; });
}

Shared choice_with_gpus() {
  return selection().recent(false, [](const LibraryChoice& choice) { return !choice.usable_gpus().empty(); });
}

// cuDNN must not pick up another NVRTC or cuBLASLt than ours.
void prepare_for(const FoundLibrary& cudnn) {
  for (const Library library : {Library::kNvrtc, Library::kCublasLt}) {
    const Shared choice = selection().recent(false, [](const LibraryChoice& /*any*/) { return true; });
    if (choice->chosen(library) != nullptr && !let_cudnn_find(cudnn, *choice->chosen(library))) load(library);
  }
}

template <class Table>
struct Loaded {
  std::mutex mutex;
  std::atomic<bool> ready{false};
  std::optional<FoundLibrary> copy;
  Table table;
};

template <class Table>
const Table& loaded(Library library) {
  refuse_forked_child();
  auto& slot = immortal<Loaded<Table>>();
  if (slot.ready.load(std::memory_order_acquire)) return slot.table;
  {
    const std::scoped_lock lock(slot.mutex);
    if (slot.ready) return slot.table;
    while (!slot.copy) {
      FoundLibrary candidate = selection().take(library);
      try {
        open(candidate, slot.table);
        slot.copy = candidate;
      } catch (const Error& error) {
        candidate.defect = error.what();
      }
      selection().settle(candidate);
    }
    if (library == Library::kCudnn) prepare_for(*slot.copy);
    slot.ready.store(true, std::memory_order_release);
  }
  log_message(LogLevel::kInfo, "loaded ", name_of(library), ' ', slot.copy->version, " from ", slot.copy->path);
  return slot.table;
}

template <class Table>
const Table& loaded_or_failure(Library library) {
  try {
    return loaded<Table>(library);
  } catch (const Error& error) {
    throw LibraryFailure(error.code(), error.what());
  }
}

struct Background {
  std::mutex mutex;
  std::condition_variable finished;
  std::array<bool, kLibraries.size()> started{};
  int running = 0;
};

// A process that exits while a library's constructors run would run its destructors beside them.
void wait_for_background() {
  if (forked) return;
  auto& background = immortal<Background>();
  std::unique_lock lock(background.mutex);
  background.finished.wait(lock, [&] { return background.running == 0; });
}

// Where the driver lists no GPU, or the process was forked.
Problem why_no_gpu() { return forked ? fork_problem() : *driver_problem(LibraryChoice{started_driver().findings}); }

}  // namespace

const Driver& driver() {
  const StartedDriver& started = started_driver();
  if (started.findings.driver.state != DriverFacts::State::kReady) {
    fail(Code::kDevice, *driver_problem(LibraryChoice{started.findings}));
  }
  return started.table;
}

const Nvrtc& nvrtc() { return loaded<Nvrtc>(Library::kNvrtc); }
const CublasLt& cublas_lt() { return loaded_or_failure<CublasLt>(Library::kCublasLt); }
const Cudnn& cudnn() { return loaded_or_failure<Cudnn>(Library::kCudnn); }

void load(Library library) {
  switch (library) {
    case Library::kNvrtc: nvrtc(); break;
    case Library::kCublasLt: cublas_lt(); break;
    case Library::kCudnn: cudnn(); break;
  }
}

std::vector<Gpu> gpus() {
  if (forked || started_driver().findings.driver.gpus.empty()) return {};
  return choice_with_gpus()->usable_gpus();
}

Gpu require_gpu(int ordinal) {
  const auto refuse = [&](const auto& reason) { fail(Code::kDevice, "cannot use cuda:", ordinal, ": ", reason); };
  if (forked || started_driver().findings.driver.gpus.empty()) refuse(why_no_gpu());
  const std::vector<Gpu>& listed = started_driver().findings.driver.gpus;
  if (ordinal < 0 || ordinal >= std::ssize(listed)) refuse(cat("the last GPU is cuda:", listed.size() - 1));
  const Gpu& gpu = listed.at(static_cast<size_t>(ordinal));
  if (auto problem = running_problem(LibraryChoice{started_driver().findings}, gpu)) refuse(*problem);
  return gpu;
}

int driver_cuda_version() { return started_driver().findings.driver.cuda_version; }

std::optional<Problem> compiling_problem(const Gpu& gpu) {
  if (choice_with_gpus()->can_use(gpu)) return std::nullopt;
  // With cuDNN, so that the cure leaves the user all that they have.
  return gpu_problem(*selection().fresh(true), gpu, audience_of());
}

std::optional<int> automatic_gpu(const std::function<void(int ordinal)>& start) {
  std::string refusal;  // the first GPU's
  for (const Gpu& gpu : forked ? std::vector<Gpu>() : started_driver().findings.driver.gpus) {
    try {
      start(gpu.ordinal);
      return gpu.ordinal;
    } catch (const Error& error) {
      if (error.code() != Code::kDevice && error.code() != Code::kOutOfMemory) throw;
      log_message(LogLevel::kInfo, error.what());
      if (refusal.empty()) refusal = error.what();
    }
  }
  static std::atomic<bool> warned{false};
  if ((forked || LibraryChoice{started_driver().findings}.gpu_present()) && !warned.exchange(true)) {
    log_message(LogLevel::kWarning,
                "running on the CPU, since the GPU cannot be used: ", refusal.empty() ? cat(why_no_gpu()) : refusal);
  }
  return std::nullopt;
}

bool in_forked_child() { return forked.load(std::memory_order_relaxed); }

void add_search_path(const std::string& folder) {
  if (folder.empty()) fail(Code::kInvalidArgument, "the folder to search for CUDA is empty text");
  if (forked) return;
  std::error_code error;
  selection().add_folder(from_path(std::filesystem::absolute(to_path(folder), error)));
}

bool has_library_for(Library library, const Gpu& gpu) {
  const bool is_cudnn = library == Library::kCudnn;
  return selection()
      .recent(is_cudnn, [&](const LibraryChoice& choice) { return !is_cudnn || choice.covers_cudnn; })
      ->has_for(library, gpu);
}

std::string library_identity(Library library) { return identity_of(chosen_copy(library)); }

std::shared_ptr<const LibraryChoice> survey() { return selection().fresh(true); }

FoundLibrary chosen_copy(Library library) { return Selection::need(*choice_with(library), library); }

void load_in_background(Library library) {
  // Without CUDA a fork would go unnoticed, and the child would wait at its exit for a thread that it does not have.
  if (forked || started_driver().findings.driver.gpus.empty()) return;
  auto& background = immortal<Background>();
  const std::scoped_lock lock(background.mutex);
  if (std::exchange(background.started.at(static_cast<size_t>(library)), true)) return;
  call_before_exit(wait_for_background);
  try {
    std::thread([library, &background] {
      try {
        load(library);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the accessor will meet it again
      }
      const std::scoped_lock done(background.mutex);
      --background.running;
      background.finished.notify_all();
    }).detach();
    ++background.running;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): with no thread to spare, the accessor loads it
  }
}

}  // namespace omnifer::cuda
