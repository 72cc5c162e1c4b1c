// The differential harness: runs a case on a device, and holds each node's outputs against the plain kernel's.
#pragma once

#include "runtime/device.h"
#include "support/scene.h"

namespace omnifer::test {

// Prepares the case's kernels once and runs them at each of its sizes: again and again so that a replay is built and
// used, at other addresses, and in every mode. A node is judged on the inputs that the device gave it, so errors do not
// add up along a chain. Returns what was wrong, or nothing.
std::vector<std::string> check_case(const Case& test_case, Device& device, const KernelOptions& options);

}  // namespace omnifer::test
