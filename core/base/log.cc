// The process's log: standard error, or the host program's callback.
#include "base/log.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/immortal.h"

namespace omnifer {
namespace {

std::atomic<LogLevel> threshold{LogLevel::kWarning};

struct Log {
  std::recursive_mutex mutex;  // a sink may call back into the library
  std::function<void(LogLevel, const char*)> sink;
};

}  // namespace

void set_log_level(LogLevel level) { threshold = level; }

void set_log_sink(std::function<void(LogLevel, const char*)> sink) {
  Log& log = immortal<Log>();
  const std::scoped_lock lock(log.mutex);
  log.sink = std::move(sink);
}

bool log_enabled(LogLevel level) { return level >= threshold.load(std::memory_order_relaxed); }

void write_log(LogLevel level, const std::string& message) {
  constexpr std::array kNames = {"debug", "info", "warning", "error"};
  Log& log = immortal<Log>();
  const std::scoped_lock lock(log.mutex);
  if (const auto sink = log.sink) {
    sink(level, message.c_str());
  } else {
    std::fprintf(stderr, "omnifer %s: %s\n", kNames.at(static_cast<size_t>(level)), message.c_str());
  }
}

}  // namespace omnifer
