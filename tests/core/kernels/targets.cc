// The devices on which every case runs.
#include "kernels/table.h"

namespace omnifer::test {

std::vector<Target> all_targets() {
  std::vector<Target> targets;
  targets.push_back({"reference", reference_device});
  return targets;
}

}  // namespace omnifer::test
