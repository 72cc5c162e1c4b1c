// The CPU device.
#pragma once

#include "runtime/device.h"

namespace omnifer::cpu {

Device& device();

}  // namespace omnifer::cpu
