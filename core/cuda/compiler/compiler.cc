// CUDA C++ to cubins, through NVRTC and the disk cache.
#include "cuda/compiler/compiler.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "cuda/compiler/cache.h"
#include "cuda/loader/nvrtc.h"
#include "cuda/loader/survey.h"

namespace omnifer::cuda {
namespace {

constexpr size_t kMostThreads = 16;

// Each piece follows its length, so that no two sources have the same key.
std::string key_of(const KernelSource& source, std::string_view architecture) {
  std::string key = cat("cubin\n", library_identity(Library::kNvrtc), '\n', architecture, '\n');
  const auto add = [&](char kind, const std::string& piece) { key += cat(kind, piece.size(), ' ', piece, '\n'); };
  for (const std::string& option : source.options) add('o', option);
  for (const KernelHeader& header : source.headers) {
    add('n', header.name);
    add('h', header.text);
  }
  add('s', source.text);
  return key;
}

size_t length_of(const KernelSource& source) {
  size_t length = source.text.size();
  for (const KernelHeader& header : source.headers) length += header.text.size();
  return length;
}

struct ProgramDestroyer {
  void operator()(nvrtcProgram program) const { nvrtc().nvrtcDestroyProgram(&program); }
};
using Compilation = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, ProgramDestroyer>;

Compilation create_program(const KernelSource& source) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelHeader& header : source.headers) {
    names.push_back(header.name.c_str());
    texts.push_back(header.text.c_str());
  }
  nvrtcProgram program = nullptr;
  check(nvrtc().nvrtcCreateProgram(&program, source.text.c_str(), source.name.c_str(), static_cast<int>(names.size()),
                                   texts.data(), names.data()),
        "nvrtcCreateProgram");
  return Compilation(program);
}

std::string log_of(const Compilation& program) {
  size_t size = 0;
  check(nvrtc().nvrtcGetProgramLogSize(program.get(), &size), "nvrtcGetProgramLogSize");
  std::string log(size + 1, '\0');
  check(nvrtc().nvrtcGetProgramLog(program.get(), log.data()), "nvrtcGetProgramLog");
  log.resize(log.find('\0'));
  return log;
}

std::string compile_and_keep(const KernelSource& source, std::string_view architecture) {
  std::string cubin = compile_afresh(source, architecture);
  // Only now that NVRTC is loaded is it certain which copy the key must name.
  cache_put(key_of(source, architecture), cubin);
  return cubin;
}

}  // namespace

std::string compile_afresh(const KernelSource& source, std::string_view architecture) {
  const Compilation program = create_program(source);
  const std::string target = cat("--gpu-architecture=", architecture);
  std::vector<const char*> options = {target.c_str()};
  for (const std::string& option : source.options) options.push_back(option.c_str());
  const nvrtcResult result =
      nvrtc().nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
  const std::string what = cat("kernel ", quote(source.name), " for ", architecture);
  if (result != NVRTC_SUCCESS) {
    const Code code = result == NVRTC_ERROR_OUT_OF_MEMORY               ? Code::kOutOfMemory
                      : result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE ? Code::kDevice
                                                                        : Code::kInternal;
    fail(code, "cannot compile ", what, ": ", nvrtc().nvrtcGetErrorString(result), '\n', log_of(program));
  }
  const bool is_ptx = architecture.starts_with("compute_");
  size_t size = 0;
  check((is_ptx ? nvrtc().nvrtcGetPTXSize : nvrtc().nvrtcGetCUBINSize)(program.get(), &size), "measuring NVRTC's code");
  if (size == 0) fail(Code::kInternal, "NVRTC made no code of ", what);
  std::string cubin(size, '\0');
  check((is_ptx ? nvrtc().nvrtcGetPTX : nvrtc().nvrtcGetCUBIN)(program.get(), cubin.data()), "taking NVRTC's code");
  if (log_enabled(LogLevel::kDebug)) {
    const bool is_slowed = log_of(program).find("Performance Loss") != std::string::npos;
    write_log(LogLevel::kDebug, cat("compiled ", what, is_slowed ? ", whose products must wait for one another" : ""));
  }
  return cubin;
}

std::optional<std::string> cached_code(const KernelSource& source, std::string_view architecture) {
  return cache_get(key_of(source, architecture));
}

std::string compile(const KernelSource& source, std::string_view architecture) {
  std::optional<std::string> kept = cached_code(source, architecture);
  return kept ? std::move(*kept) : compile_and_keep(source, architecture);
}

std::vector<std::string> compile_all(const std::vector<KernelSource>& sources, std::string_view architecture) {
  std::vector<std::string> cubins;
  std::vector<size_t> missing;
  for (const KernelSource& source : sources) {
    cubins.push_back(cached_code(source, architecture).value_or(""));
    if (cubins.back().empty()) missing.push_back(cubins.size() - 1);
  }
  // The longest sources tend to take longest, and so must not be left to the end.
  std::ranges::stable_sort(missing, std::greater(), [&](size_t i) { return length_of(sources[i]); });
  std::vector<std::exception_ptr> failures(missing.size());
  std::atomic<size_t> next{0};
  const auto work = [&] {
    for (size_t i = next++; i < missing.size(); i = next++) {
      try {
        cubins[missing[i]] = compile_and_keep(sources[missing[i]], architecture);
      } catch (...) {
        failures[i] = std::current_exception();
        next = missing.size();
      }
    }
  };
  const size_t count = std::min({missing.size(), size_t{std::thread::hardware_concurrency()}, kMostThreads});
  std::vector<std::thread> helpers;
  helpers.reserve(count);
  try {
    while (helpers.size() + 1 < count) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return cubins;
}

std::vector<int> known_architectures() { return chosen_copy(Library::kNvrtc).architectures; }

}  // namespace omnifer::cuda
