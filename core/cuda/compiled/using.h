// The device of a session that may have a compiled file.
#pragma once

#include "runtime/compiled.h"

namespace omnifer::cuda {

// With a file that fits, it looks for no library but the driver. Otherwise it compiles, or fails with the cures.
std::shared_ptr<Device> session_device(int ordinal, const Precompiled& precompiled);

}  // namespace omnifer::cuda
