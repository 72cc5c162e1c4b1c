// The attention primitive, and the function that builds it.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"

namespace omnifer {

// softmax(scores) v, for q [B, H, Q, D], k [B, G, K, D] and v [B, G, K, E] of one type: float16, bfloat16, float32 or
// float64. Head h uses group h / (H / G). A score is q . k * scale, through the soft cap, plus the bias.
//
// A query sees the keys that are within its sequence's length and within its window. The others are hidden: neither
// they nor their values reach its result, even if they are NaN, and a kernel spends no time on whole blocks of them.
struct Attention : PrimitiveOf<Attention, Kind::kAttention> {
  // The inputs that may follow q, k and v, in this order. The floats have q's compute type, in any width.
  enum class Extra : uint8_t {
    kBias,  // [B, H, Q, K]
    // [B, H, K]. With it the keys outside the window are not hidden, but have this in place of the bias. So says a mask
    // that adds a finite number such as -3.4e38, under which a query that sees only padding averages all the values. A
    // kernel may pass over these keys wherever their weights come to zero.
    kOuterBias,
    kPlaces,   // int64 [B], which is added to `first_place`
    kLengths,  // int64 [B]. The keys from there on are hidden.
    kSinks,    // [H]. One more score in each of the head's rows, which takes weight and has no value.
    // int64 [B, P], each in [0, N). Then k and v are N pages of S keys, [N, G, S, .], and K is `paged_keys`, at most
    // P * S: sequence b has its key j in row j % S of the page pages[b, j / S].
    kPages,
  };
  static constexpr int kExtras = 6;
  static constexpr int64_t kUnbounded = int64_t{1} << 60;
  // A score vanishes when it is added to a bias this low.
  static constexpr double kSwallowing = -1e30;

  double scale = 1;
  double soft_cap = 0;  // if positive, a score s becomes soft_cap * tanh(s / soft_cap)

  // Query i has the place first_place + i among the keys, and its window runs from key place - behind to key
  // place + ahead. Attention is causal if `ahead` is 0.
  Dim first_place;
  int64_t behind = kUnbounded;
  int64_t ahead = kUnbounded;
  Dim paged_keys;  // 0 without pages

  // If set, a bias of -inf makes the score this number, as masked_fill(mask, -1e9) does.
  std::optional<double> fill;
  bool zero_masked_rows = false;       // a row whose scores are all hidden or -inf gives zeros, not NaN
  Ints order = {0, 1, 2};              // the output is [B, H, Q, E] with its first three axes in this order
  std::array<bool, kExtras> extras{};  // which of them the node has

  bool has_window() const { return behind != kUnbounded || ahead != kUnbounded; }
  bool has(Extra extra) const { return extras[static_cast<size_t>(extra)]; }
  // Its number among the inputs, if it is there.
  int input_of(Extra extra) const;
  // Null if it is not there.
  const Operand* operand_of(Extra extra, const Call& call) const;
  int64_t key_count(const Call& call) const;
  // Where along the first axis of k and v a sequence's key lies. The table is read on the host.
  int64_t page_of(const Call& call, int64_t sequence, int64_t key) const;
  // The strides of the axes B, H, Q and E in an output of that shape.
  Ints output_strides(const Ints& output_shape) const;

  void list(Fields& fields) const override;
  Shape symbolic_fields() const override { return {first_place, paged_keys}; }
  double flops(const Call& call) const override;
  void verify(const NodeCheck& check) const override;
};

// The keys [first, end).
struct KeySpan {
  int64_t first = 0;
  int64_t end = 0;

  int64_t count() const { return end - first; }
  bool holds(int64_t key) const { return key >= first && key < end; }
  // Its part of the `count` keys from `start` on, counted from there.
  KeySpan among(int64_t start, int64_t count) const;
  friend bool operator==(const KeySpan& a, const KeySpan& b) = default;
};

// Which keys the queries of one sequence see, in a call on the host.
class Sight {
 public:
  Sight(const Attention& attention, const Call& call, int64_t sequence);

  int64_t length() const { return length_; }
  // From the start of the first query's window to the end of the last one's.
  KeySpan of(int64_t first_query, int64_t queries = 1) const;

 private:
  int64_t length_;
  KeySpan window_;  // of query 0, not yet cut to the length
};

// Any but the first three may be null. Those broadcast to the shapes above, and the integers may have any width.
struct AttentionInputs {
  Value q;
  Value k;
  Value v;
  Value bias;
  Value outer_bias;
  Value places;
  Value lengths;
  Value sinks;
  Value pages;  // a negative number counts from the last page, and one out of range fails the run
  Dim paged_keys;

  static AttentionInputs of(const Node& attention);
  Dim key_count() const { return pages ? paged_keys : k.dim(2); }
  Shape score_shape() const { return {q.dim(0), q.dim(1), q.dim(2), key_count()}; }
};

// Adds the node, and gives its result as [B, H, Q, E], whatever the `order`. It fills in `extras`.
Value attend(Attention attention, AttentionInputs inputs);

}  // namespace omnifer
