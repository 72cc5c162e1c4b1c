// The k most extreme of each row. Elements become unsigned keys, of which the least come first. If few are kept, a key
// is looked at only once unless it beats the k-th so far. If many are, the row is sorted a byte of the keys at a time.
#include "graph/select.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/poll.h"
#include "cpu/copy.h"
#include "cpu/kernel.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kBlockKeys = 512;  // fetched at once
constexpr int64_t kGroupKeys = 32;   // passed over at once
constexpr int64_t kLeastSpare = 64;
constexpr int64_t kMostInserted = 12;
constexpr int64_t kLongestTurned = 1 << 14;
constexpr int64_t kShortestRadixSort = 256;

// Turns the bits of elements into keys. `Key` is the unsigned type of their size.
template <class Key>
class Ordering {
 public:
  Ordering(DType dtype, bool largest) : is_float_(is_float(dtype)), is_bool_(dtype == DType::kBool) {
    if (largest) flip_ = kAll;
    if (is_integer(dtype) && is_signed(dtype)) flip_ ^= kTop;
    const int exponent_bits = dtype == DType::kFloat16 ? 5 : dtype == DType::kFloat64 ? 11 : 8;
    if (is_float_) infinity_ = static_cast<Key>(~(kAll >> (exponent_bits + 1)) & (kAll >> 1));
  }

  // The loops' fixed length lets the compiler vectorise them.
  void convert_group(Key* keys) const {
    const Key flip = flip_;
    const Key infinity = infinity_;
    if (is_float_) {
      for (int i = 0; i < kGroupKeys; ++i) {
        const auto magnitude = static_cast<Key>(keys[i] & ~kTop);
        const auto sign = static_cast<Key>(0 - (keys[i] >> (8 * sizeof(Key) - 1)));
        const auto number = static_cast<Key>(kTop + (magnitude ^ sign) - sign);
        const auto if_nan = static_cast<Key>(0 - (static_cast<Key>(infinity - magnitude) >> (8 * sizeof(Key) - 1)));
        keys[i] = (number | if_nan) ^ flip;
      }
    } else if (is_bool_) {
      for (int i = 0; i < kGroupKeys; ++i) keys[i] = (keys[i] != 0 ? 1 : 0) ^ flip;
    } else {
      for (int i = 0; i < kGroupKeys; ++i) keys[i] ^= flip;
    }
  }

 private:
  static constexpr Key kAll = std::numeric_limits<Key>::max();
  static constexpr Key kTop = kAll - kAll / 2;

  bool is_float_;
  bool is_bool_;
  Key flip_ = 0;
  Key infinity_ = 0;
};

template <class Key>
class SelectKernel final : public CpuKernel {
 public:
  explicit SelectKernel(const Node& node)
      : CpuKernel("select", Denormals::kKeep),
        ordering_(node.inputs[0].dtype(), node.primitive->as<Select>().largest) {}

  void run(const Call& call, Team& team) const override {
    const View input(call.inputs[0], call.inputs[0].rank() - 1);
    const int64_t length = call.inputs[0].shape.back();
    const int64_t keep = call.outputs[0].shape.back();
    const int64_t rows = call.outputs[0].count() / keep;
    const bool sorts = length >= kShortestRadixSort && keep > length / 16;
    const int64_t capacity = sorts ? 2 * length : std::min(length, keep + std::max(keep, kLeastSpare)) + kGroupKeys;

    const int threads = team.threads_for(static_cast<double>(rows) * static_cast<double>(2 * length + 40 * keep));
    // Rows that lie side by side are turned a few at a time, so that each cache line is read once.
    const bool turns = input.step != 1 && input.rows.stride() == 1 && length <= kLongestTurned;
    const int64_t height = turns ? kChunk : 1;
    ScratchPlan plan;
    const auto room = plan.add<Entry>(capacity);
    const auto turned = plan.add<Key>(turns ? height * length : 0);
    team.run(ceil_div(rows, height), threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const Region part{task * height, std::min(height, rows - task * height), 0, length};
      if (turns) copy_from(input, part, turned.in(scratch), length);
      for (int64_t row = part.row; row < part.row + part.rows; ++row) {
        const Row from = turns ? Row{turned.in(scratch) + (row - part.row) * length, 1, length}
                               : Row{reinterpret_cast<const Key*>(input.at(row, 0)), input.step, length};
        Entry* entries = room.in(scratch);
        const Entry* chosen = sorts                   ? sort(from, entries)
                              : keep <= kMostInserted ? insert(from, keep, entries)
                                                      : sift(from, keep, entries, capacity - kGroupKeys);
        for_blocks(keep, [&](int64_t i) {
          call.outputs[0].as<Key>()[row * keep + i] = from.data[chosen[i].position * from.step];
          call.outputs[1].as<int64_t>()[row * keep + i] = chosen[i].position;
        });
      }
    });
  }

 private:
  struct Entry {
    Key key;
    int64_t position;

    bool operator<(const Entry& other) const { return key != other.key ? key < other.key : position < other.position; }
  };

  struct Row {
    const Key* data;
    int64_t step;
    int64_t length;
  };

  template <class Body>
  static void for_blocks(int64_t count, const Body& body) {
    for (int64_t first = 0; first < count; first += kBlockKeys) {
      const int64_t end = std::min(count, first + kBlockKeys);
      for (int64_t i = first; i < end; ++i) body(i);
      count_work(4 * (end - first));
    }
  }

  // Calls `visit(keys, first, count)` for each group of the row. Keys from `count` on are arbitrary.
  template <class Visit>
  void for_groups(const Row& row, const Visit& visit) const {
    Key keys[kBlockKeys];
    for (int64_t first = 0; first < row.length; first += kBlockKeys) {
      const int64_t count = std::min(kBlockKeys, row.length - first);
      std::fill(keys + count, keys + round_up(count, kGroupKeys), 0);
      copy_plane({reinterpret_cast<const std::byte*>(row.data + first * row.step), 0, row.step}, sizeof(Key), 1, count,
                 reinterpret_cast<std::byte*>(keys), kBlockKeys);
      for (int64_t at = 0; at < count; at += kGroupKeys) {
        ordering_.convert_group(keys + at);
        visit(keys + at, first + at, std::min(kGroupKeys, count - at));
      }
      count_work(count);
    }
  }

  // Keeps the chosen in order all along.
  const Entry* insert(const Row& row, int64_t keep, Entry* entries) const {
    int64_t held = 0;
    Key worst = std::numeric_limits<Key>::max();
    for_groups(row, [&](const Key* keys, int64_t first, int64_t count) {
      // SSE2 cannot compare keys of 8 bytes.
      Key hits = held < keep || sizeof(Key) == 8 ? 1 : 0;
      for (int i = 0; sizeof(Key) < 8 && i < kGroupKeys; ++i) hits |= keys[i] < worst ? 1 : 0;
      for (int64_t i = 0; hits != 0 && i < count; ++i) {
        if (keys[i] >= worst && held == keep) continue;
        held = std::min(held + 1, keep);
        int64_t place = held - 1;
        for (; place > 0 && keys[i] < entries[place - 1].key; --place) entries[place] = entries[place - 1];
        entries[place] = {keys[i], first + i};
        worst = entries[held - 1].key;
      }
    });
    return entries;
  }

  // `entries` has room for a group more than `limit`.
  const Entry* sift(const Row& row, int64_t keep, Entry* entries, int64_t limit) const {
    const auto comes_first = [](const Entry& a, const Entry& b) {
      count_work(2);
      return a < b;
    };
    int64_t held = 0;
    Key worst = std::numeric_limits<Key>::max();  // that may still be among the chosen
    for_groups(row, [&](const Key* keys, int64_t first, int64_t count) {
      Key hits = 0;
      for (int i = 0; i < kGroupKeys; ++i) hits |= keys[i] <= worst ? 1 : 0;
      if (hits == 0) return;
      for (int64_t i = 0; i < count; ++i) {
        entries[held] = {keys[i], first + i};
        held += keys[i] <= worst ? 1 : 0;
      }
      if (held <= limit) return;
      std::nth_element(entries, entries + keep - 1, entries + held, comes_first);
      held = keep;
      // A later element loses a tie.
      worst = std::max<Key>(entries[keep - 1].key, 1) - 1;
    });
    std::nth_element(entries, entries + keep - 1, entries + held, comes_first);
    std::sort(entries, entries + keep - 1, comes_first);
    return entries;
  }

  // `entries` has room for the row twice.
  const Entry* sort(const Row& row, Entry* entries) const {
    Key least = std::numeric_limits<Key>::max();
    Key most = 0;
    for_groups(row, [&](const Key* keys, int64_t first, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        entries[first + i] = {keys[i], first + i};
        least = std::min(least, keys[i]);
        most = std::max(most, keys[i]);
      }
    });

    Entry* spare = entries + row.length;
    for (size_t shift = 0; shift < 8 * sizeof(Key) && static_cast<Key>(most - least) >> shift != 0; shift += 8) {
      const auto digit = [&](int64_t i) { return static_cast<Key>(entries[i].key - least) >> shift & 0xFF; };
      std::array<int64_t, 256> places{};
      for_blocks(row.length, [&](int64_t i) { ++places[digit(i)]; });
      int64_t before = 0;
      for (int64_t& place : places) before += std::exchange(place, before);
      for_blocks(row.length, [&](int64_t i) { spare[places[digit(i)]++] = entries[i]; });
      std::swap(entries, spare);
    }
    return entries;
  }

  Ordering<Key> ordering_;
};

}  // namespace

KernelPointer make_select(const Node& node) {
  const DType dtype = node.inputs[0].dtype();
  switch (size_of(dtype)) {
    case 1: return is_float(dtype) ? nullptr : std::make_unique<SelectKernel<uint8_t>>(node);
    case 2: return std::make_unique<SelectKernel<uint16_t>>(node);
    case 4: return std::make_unique<SelectKernel<uint32_t>>(node);
    default: return std::make_unique<SelectKernel<uint64_t>>(node);
  }
}

}  // namespace omnifer::cpu
