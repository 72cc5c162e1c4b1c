// Placing a stage's intermediates in one arena.
#include "runtime/plan.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <utility>

namespace omnifer {
namespace {

constexpr int64_t kAlignment = 256;
constexpr size_t kMostPlans = 16;
constexpr int64_t kSlight = 1 << 16;        // bytes that are not worth a new plan
constexpr int64_t kMostHeadroom = 1 << 23;  // for one buffer
// Steps whose buffers take more than this fill a device by themselves.
constexpr int64_t kMostForBranches = 1 << 26;

// Best fit among the gaps, which join when they touch.
class Allocator {
 public:
  int64_t allocate(int64_t bytes) {
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove(offset, size);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = top_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == top_) {
      offset = gaps_.rbegin()->first;
      remove(offset, top_ - offset);
    }
    top_ = checked_add(offset, bytes);
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
      const auto [start, size] = *next;
      remove(start, size);
      bytes += size;
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      if (const auto [start, size] = *--before; start + size == offset) {
        remove(start, size);
        offset = start;
        bytes += size;
      }
    }
    insert(offset, bytes);
  }

  int64_t top() const { return top_; }

 private:
  void insert(int64_t offset, int64_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove(int64_t offset, int64_t bytes) {
    gaps_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
};

int64_t bytes_of(const ArenaBuffer& buffer, const Ints& sizes) {
  return checked_mul(sizes[buffer.count], buffer.element_size);
}

// Everything fits, and not so loosely that one large run would keep the arena large for good.
bool suits(const Plan& plan, const std::vector<ArenaBuffer>& buffers, const Ints& sizes) {
  int64_t largest = 0;
  int64_t roomiest = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t bytes = bytes_of(buffers[i], sizes);
    if (bytes > plan.capacities[i]) return false;
    largest = std::max(largest, bytes);
    roomiest = std::max(roomiest, plan.capacities[i]);
  }
  return roomiest / 4 <= largest + kSlight;
}

// Shapes that creep up, as a key-value cache does, get room to grow into. One that jumps gets just what it needs.
Ints capacities_for(const Plan* previous, const std::vector<ArenaBuffer>& buffers, const Ints& sizes) {
  Ints capacities;
  bool creeps = previous != nullptr;
  bool grows = false;
  for (size_t i = 0; i < buffers.size(); ++i) {
    capacities.push_back(round_up(std::max<int64_t>(bytes_of(buffers[i], sizes), 1), kAlignment));
    creeps = creeps && capacities[i] - previous->capacities[i] <= previous->capacities[i] / 4 + kSlight;
    grows = grows || (creeps && capacities[i] > previous->capacities[i]);
  }
  if (!creeps || !grows) return capacities;
  for (int64_t& capacity : capacities)
    capacity = checked_add(capacity, std::min(capacity + kSlight / 4, kMostHeadroom));
  return capacities;
}

Plan place(const std::vector<ArenaBuffer>& buffers, Ints capacities, bool has_branches) {
  Plan plan{std::move(capacities), {}, 0, has_branches};
  Allocator allocator;
  using Ending = std::pair<int, size_t>;  // the last step, and the buffer
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (; !live.empty() && live.top().first < buffers[i].first_step; live.pop()) {
      allocator.release(plan.offsets[live.top().second], plan.capacities[live.top().second]);
    }
    plan.offsets.push_back(allocator.allocate(plan.capacities[i]));
    live.emplace(has_branches ? buffers[i].last_beside : buffers[i].last_step, i);
  }
  plan.bytes = allocator.top();
  return plan;
}

}  // namespace

Plan make_plan(const std::vector<ArenaBuffer>& buffers, Ints capacities) {
  Plan in_order = place(buffers, std::move(capacities), false);
  if (std::ranges::all_of(buffers, [](const ArenaBuffer& buffer) { return buffer.last_beside == 0; })) return in_order;
  Plan branching = place(buffers, in_order.capacities, true);
  return branching.bytes - in_order.bytes <= kMostForBranches ? branching : in_order;
}

Plan make_tight_plan(const std::vector<ArenaBuffer>& buffers, const Ints& sizes) {
  return make_plan(buffers, capacities_for(nullptr, buffers, sizes));
}

bool PlanCache::update(std::shared_ptr<const Plan>& plan, const std::vector<ArenaBuffer>& buffers, const Ints& sizes) {
  if (plan != nullptr && suits(*plan, buffers, sizes)) return false;
  const std::scoped_lock lock(mutex_);
  for (const auto& known : plans_) {
    if (!suits(*known, buffers, sizes)) continue;
    plan = known;
    return false;
  }
  plan = std::make_shared<Plan>(make_plan(buffers, capacities_for(plan.get(), buffers, sizes)));
  if (plans_.size() == kMostPlans) plans_.erase(plans_.begin());
  plans_.push_back(plan);
  return true;
}

}  // namespace omnifer
