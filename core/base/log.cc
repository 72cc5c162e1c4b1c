// The process's log: standard error, or the host program's callback.
#include "base/log.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/immortal.h"
#include "base/platform.h"

namespace omnifer {
namespace {

constexpr std::array<std::string_view, 5> kNames = {"debug", "info", "warning", "error", "off"};

LogLevel level_from_environment() {
  const auto found = std::find(kNames.begin(), kNames.end(), environment("OMNIFER_LOG"));
  return found != kNames.end() ? static_cast<LogLevel>(found - kNames.begin()) : LogLevel::kWarning;
}

std::atomic<LogLevel> threshold{level_from_environment()};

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
  Log& log = immortal<Log>();
  const std::scoped_lock lock(log.mutex);
  if (const auto sink = log.sink) {
    sink(level, message.c_str());
  } else {
    std::fputs(cat("omnifer ", kNames.at(static_cast<size_t>(level)), ": ", message, '\n').c_str(), stderr);
  }
}

}  // namespace omnifer
