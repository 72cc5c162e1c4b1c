// Process-wide state that is never destroyed, since the host's threads may still use it while the process exits.
#pragma once

#include <memory>

namespace omnifer {

template <class T>
T& immortal() {
  static T* const instance = std::make_unique<T>().release();
  return *instance;
}

}  // namespace omnifer
