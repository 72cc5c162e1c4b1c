// What NVIDIA's GPUs have, by compute capability.
#include "cuda/compiled/gpus.h"

#include <algorithm>
#include <set>

#include "cuda/loader/files.h"

namespace omnifer::cuda {
namespace {

struct Family {
  int capability;
  int shared_kib;  // the most for one block
  // Those of its usual GPUs. A kernel that would be another on some other count is chosen as for the next lower one.
  Ints multiprocessors;
};

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      {50, 48, {5}},
      {52, 48, {24, 8}},
      {60, 48, {56}},
      {61, 48, {28, 10}},
      {70, 96, {80}},
      {75, 64, {68, 40, 14}},
      {80, 163, {108, 56, 14}},
      {86, 99, {72, 46, 20}},
      {87, 163, {16, 4}},
      {89, 99, {128, 58, 24}},
      {90, 227, {132, 114, 60, 16}},
      {100, 227, {148, 18}},
      {103, 227, {148, 18}},
      {110, 227, {20}},
      {120, 99, {170, 70, 26}},
      {121, 99, {48}},
  };
  return kFamilies;
}

// From here on a kernel must wait for the one before it, which PTX for an earlier GPU cannot say.
constexpr int kOverlapping = 90;
// Its means are those that every GPU from sm_80 on has.
constexpr int kCommonMeans = 86;

const Family& family_of(int capability) { return *std::ranges::find(families(), capability, &Family::capability); }

Section section_of(int capability, bool is_ptx, int means) {
  const Family& family = family_of(means);
  return {.capability = capability,
          .is_ptx = is_ptx,
          .target = {.capability = means, .shared_bytes = family.shared_kib << 10},
          .multiprocessors = family.multiprocessors};
}

Section ptx_from(int capability) {
  Section section = section_of(capability, true, capability >= 80 ? kCommonMeans : capability);
  if (capability < 75) section.target.shared_bytes = std::min(section.target.shared_bytes, 64 << 10);  // as on sm_75
  return section;
}

}  // namespace

std::vector<int> parse_gpus(std::string_view list) {
  std::vector<std::string> names;
  for (const Family& family : families()) names.push_back(cat("sm_", family.capability));
  std::set<int> capabilities;
  for (std::string name : split(list, ',')) {
    std::erase(name, ' ');
    const auto found = std::ranges::find(names, name == "sm_90a" ? "sm_90" : name);
    if (found == names.end())
      fail(Code::kInvalidArgument, "unknown GPU ", quote(name), ": expected one of ", join(names, ", "));
    capabilities.insert(families()[found - names.begin()].capability);
  }
  return {capabilities.begin(), capabilities.end()};
}

std::vector<Section> sections_for(const std::vector<int>& capabilities) {
  std::vector<Section> sections;
  std::set<int> portable = {kOverlapping};
  int below = 0;  // the latest listed one so far
  for (const Family& family : families()) {
    if (std::ranges::count(capabilities, family.capability) > 0) {
      below = family.capability;
      sections.push_back(section_of(below, false, below));
    } else if (below > 0 && family.capability < kOverlapping) {
      portable.insert(below);
    }
  }
  for (const int capability : portable) sections.push_back(ptx_from(capability));
  return sections;
}

}  // namespace omnifer::cuda
