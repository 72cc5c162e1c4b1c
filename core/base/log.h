// The process's log: standard error, or the host program's callback.
#pragma once

#include <functional>
#include <string>

#include "base/text.h"

namespace omnifer {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };  // numbered as omf_log_level is

void set_log_level(LogLevel level);
// An empty sink means standard error. The old one is not called after this returns.
void set_log_sink(std::function<void(LogLevel, const char*)> sink);
bool log_enabled(LogLevel level);
void write_log(LogLevel level, const std::string& message);

template <class... Parts>
void log_message(LogLevel level, const Parts&... parts) {
  if (log_enabled(level)) write_log(level, cat(parts...));
}

}  // namespace omnifer
