// Finding attention: matmul(softmax(scores), v), where the scores are matmul(q, k) scaled and masked in any order.
#include <algorithm>
#include <cmath>

#include "base/immortal.h"
#include "graph/attention.h"
#include "graph/build.h"
#include "graph/views.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

// Adding a number this low to a score gives that number, so "replace by it" can become "add it".
constexpr double kSwallowing = -1e30;

// One step from the product to the softmax.
struct Link {
  enum class Form : uint8_t { kScale, kTanh, kAdd, kKeepIf, kDropIf, kAtLeast };

  Form form = Form::kScale;
  double number = 0;
  Value operand;
};

bool has_attention_type(const Site& x, const Match& /*match*/) {
  return x.dtype() == DType::kFloat32 || is_half(x.dtype());
}

// Whether it is all of a buffer of matrices that are [queries, keys], as the weights are.
bool is_score_matrices(const Site& x, const Match& found) {
  const auto matrix = [](const Shape& shape) { return sub_shape(shape, -2, static_cast<int>(shape.size())); };
  const Shape wanted = matrix(found.start().node->inputs[0].shape);
  if (x.operand == nullptr || x.operand->rank() < 2 || !is_whole(*x.operand)) return false;
  return matrix(x.operand->shape) == wanted &&
         (!is_product(*x.operand->node) || matrix(x.operand->buffer().shape) == wanted);
}

// What lies between the two products, and so will never be stored.
Pattern unseen(const Pattern& x, size_t reads = 1) {
  const auto has_no_other_reader = [reads](const Site& site, const Match& found) {
    return site.operand != nullptr && found.readers().of(site.operand->node).size() == reads;
  };
  return x.provided(has_attention_type, "it is not in float32, float16 or bfloat16")
      .provided(is_score_matrices, "its scores are transposed or sliced, or the softmax is not along the keys")
      .provided(has_no_other_reader, "its scores or weights are also an output, or another node reads them");
}

// x times a positive number.
struct Scaling {
  explicit Scaling(const Pattern& x) : scaled(one_of({x * factor, x / divisor})) {}

  static Pattern positive() {
    const auto is_positive = [](const Site& site, const Match&) {
      return std::isnormal(*site.literal()) && site.literal() > 0;
    };
    return literal().provided(is_positive, "its scale is not a positive number");
  }

  std::optional<double> number_in(const Match& found) const {
    if (found[scaled] == nullptr) return std::nullopt;
    return found[factor] != nullptr ? *found[factor]->literal() : 1 / *found[divisor]->literal();
  }

  Pattern factor = positive();
  Pattern divisor = positive();
  Pattern scaled;
};

Pattern tensor() {
  return anything().such_that([](const Site& x, const Match&) { return x.operand != nullptr; });
}

Pattern converted(const Pattern& x) { return one_of({copy(x), rounded(x)}); }

// What may be done to the scores, in any order.
struct ScoreSteps {
  explicit ScoreSteps(const Pattern& scores)
      : scaling(scores),
        capped(tanh(scores)),
        any(one_of({converted(scores), scaling.scaled, capped, scores + 0, scores + bias, maximum(scores, lowest),
                    where(kept, scores, lowest), where(dropped, lowest, scores),
                    near_miss(any_function_of(scores),
                              "its scores go through a step that is not a scale, a soft cap or a mask")})) {}

  std::optional<Link> link_in(const Match& step) const {
    if (const std::optional<double> factor = scaling.number_in(step)) return Link{Link::Form::kScale, *factor};
    if (step[capped] != nullptr) return Link{Link::Form::kTanh};
    if (step[bias] != nullptr) return Link{Link::Form::kAdd, 0, *step[bias]->operand};
    if (step[lowest] == nullptr) return std::nullopt;
    const double fill = *step[lowest]->literal();
    if (step[kept] != nullptr) return Link{Link::Form::kKeepIf, fill, *step[kept]->operand};
    if (step[dropped] != nullptr) return Link{Link::Form::kDropIf, fill, *step[dropped]->operand};
    return Link{Link::Form::kAtLeast, fill};
  }

  Pattern bias = tensor();
  Pattern kept = tensor();
  Pattern dropped = tensor();
  Pattern lowest = literal().provided([](const Site& x, const Match&) { return x.literal() <= kSwallowing; },
                                      "its mask fills scores with a number that is not low enough to hide them");
  Scaling scaling;
  Pattern capped;
  Pattern any;
};

struct ScaledOperand {
  Pattern x = tensor();
  Scaling scaling{x};
};

// Takes a scale off q or k, where the result is still contiguous along the head.
void peel_scale(Value& x, double& scale) {
  const auto& parts = immortal<ScaledOperand>();
  const std::optional<Match> found = match(parts.scaling.scaled, Site::of(x));
  const std::optional<Value> direct = found ? (*found)[parts.x]->seen_through(x) : std::nullopt;
  if (!direct || (x.strides.back() == 1 && direct->strides.back() != 1)) return;
  scale *= *parts.scaling.number_in(*found);
  x = *direct;
}

std::optional<Value> with_batch(const Value& x, const Shape& batch) {
  return reshape_view(x, batch + sub_shape(x.shape, -2, x.rank()));
}

// Views q, k, v and the links' operands, in that order, with the two batch axes that the primitive has. `batch` is how
// one of them divides the batch.
std::optional<Values> as_heads(Values operands, const Shape& batch) {
  const int rank = static_cast<int>(batch.size());
  for (Value& operand : operands) {
    const std::optional<Value> divided = with_batch(operand, batch);
    if (!divided) return std::nullopt;
    operand = *divided;
  }
  // An innermost axis along which k and v stay the same is that of the query heads in a group.
  const bool grouped =
      rank >= 3 && is_constant_along(operands[1], rank - 1) && is_constant_along(operands[2], rank - 1);
  const int split = std::max(rank - (grouped ? 2 : 1), 0);
  const Dim outer = product(sub_shape(batch, 0, split));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (grouped && (i == 1 || i == 2)) operands[i].shape[rank - 1] = 1;
    const std::optional<Value> heads =
        with_batch(operands[i], {outer, product(sub_shape(operands[i].shape, split, rank))});
    if (!heads) return std::nullopt;
    operands[i] = *heads;
  }
  return operands;
}

// Copies the masks that divide the batch otherwise than q does, as those of shifted windows do.
Values with_masks_spread(Values operands) {
  const Shape batch = sub_shape(operands[0].shape, 0, -2);
  for (size_t i = 3; i < operands.size(); ++i) {
    if (!with_batch(operands[i], batch)) operands[i] = whole(operands[i]);
  }
  return operands;
}

// The primitive caps a score once, before it is masked.
bool caps_in_time(const std::vector<Link>& links) {
  const auto first = std::ranges::find_if(links, [](const Link& link) { return link.form != Link::Form::kScale; });
  return first == links.end() ||
         std::ranges::find(first + 1, links.end(), Link::Form::kTanh, &Link::form) == links.end();
}

// Sets the scale and the soft cap, and gives the one additive mask that does the rest of what the links do. `operands`
// are theirs, in order.
Value build_mask(const std::vector<Link>& links, const Value* operands, Attention& attention) {
  Value mask;
  for (const Link& link : links) {
    const auto so_far = [&] { return mask ? Term(widen(mask)) : Term(0.0); };
    switch (link.form) {
      case Link::Form::kScale:
        attention.scale *= link.number;
        attention.soft_cap *= link.number;
        if (mask) mask = so_far() * link.number;
        break;
      case Link::Form::kTanh: attention.soft_cap = 1; break;
      case Link::Form::kAdd: mask = mask ? so_far() + widen(*operands) : *operands; break;
      case Link::Form::kKeepIf: mask = where(*operands, so_far(), link.number); break;
      case Link::Form::kDropIf: mask = where(*operands, link.number, so_far()); break;
      case Link::Form::kAtLeast:
        if (mask) mask = maximum(so_far(), link.number);
        break;
    }
    if (link.operand) ++operands;
  }
  return mask;
}

// The order of the output's axes that makes the copy after `node` needless, if there is one. `shape` is [B, H, Q, E].
Ints best_order(Node& node, const Shape& shape, const Readers& readers) {
  const std::vector<Node*>& after = readers.of(&node);
  const bool one_reader = after.size() == 1 && after[0] != nullptr;
  Ints order = {0, 1, 2};
  do {
    if (!one_reader || !is_copy(*after[0])) break;
    const Shape stored = {shape[order[0]], shape[order[1]], shape[order[2]], shape[3]};
    const Ints back = inverse({order[0], order[1], order[2], 3});
    const std::optional<Value> read =
        compose(after[0]->inputs[0], transpose({&node, 0, stored, row_major_strides(stored), 0}, back));
    if (read && is_row_major(*read)) break;
  } while (std::next_permutation(order.begin(), order.end()));
  return order;
}

class AttentionFusion : public Fusion {
 public:
  explicit AttentionFusion(int64_t widest_float32) : widest_float32_(widest_float32) {}

  const char* name() const override { return "attention"; }
  const Pattern& pattern() const override { return attention_; }

  void rewrite(Node& node, Match& found) const override {
    auto attention = std::make_shared<Attention>();
    attention->zero_masked_rows = found[guarded_] != nullptr;
    Values operands = {*found[q_]->operand, move_axis(*found[k_]->operand, -1, -2), *found[v_]->operand};
    if (operands[0].dtype() == DType::kFloat32 && operands[0].dim(-1).lower() > widest_float32_)
      return found.miss("heads this wide are faster as plain products");
    peel_scale(operands[0], attention->scale);
    peel_scale(operands[1], attention->scale);
    std::vector<Link> links;
    for (const Match& step : found.steps(scores_)) {
      const std::optional<Link> link = steps_->link_in(step);
      if (link) links.push_back(*link);
      if (link && link->operand) operands.push_back(link->operand);
    }
    if (!caps_in_time(links)) return found.miss("its scores go through tanh after a mask, or twice");
    std::optional<Values> heads;
    for (size_t i = 0; !heads && i < operands.size(); ++i)
      heads = as_heads(operands, sub_shape(operands[i].shape, 0, -2));
    if (!heads) heads = as_heads(with_masks_spread(operands), sub_shape(operands[0].shape, 0, -2));
    if (!heads) return found.miss("its leading axes cannot be read as a batch and heads");

    AttentionInputs inputs{.q = (*heads)[0], .k = (*heads)[1], .v = (*heads)[2]};
    inputs.bias = build_mask(links, heads->data() + 3, *attention);
    const Shape shape = sub_shape(inputs.q.shape, 0, 3) + Shape{inputs.v.shape[3]};
    attention->order = best_order(node, shape, found.readers());
    node.outputs[0].shape = shape;
    become_copy(node, attend(*attention, inputs));
  }

 private:
  int64_t widest_float32_;
  Pattern q_ = anything();
  Pattern k_ = anything();
  Pattern v_ =
      anything().provided([this](const Site& v, const Match& found) { return v.dtype() == found[q_]->dtype(); },
                          "its queries and values have different types");
  std::optional<ScoreSteps> steps_;
  Pattern scores_ = chain(matmul(q_, k_), [this](const Pattern& scores) { return steps_.emplace(unseen(scores)).any; });
  Pattern softmax_ = softmax(unseen(scores_));
  Pattern guarded_ = where(~equal(softmax_, softmax_), 0, unseen(softmax_, 2));  // A row that is all hidden is NaN.
  Pattern weights_ = unseen(one_of({softmax_, guarded_}));
  Pattern attention_ =
      matmul(one_of({weights_, unseen(converted(weights_)),
                     near_miss(any_function_of(weights_), "its weights are changed after the softmax")}),
             v_)
          .such_that(has_no_epilogue);
};

template <int64_t kWidestFloat32>
struct AttentionFusionUpTo : AttentionFusion {
  AttentionFusionUpTo() : AttentionFusion(kWidestFloat32) {}
};

}  // namespace

const Fusion& attention_fusion(bool of_any_width) {
  if (of_any_width) return immortal<AttentionFusionUpTo<INT64_MAX>>();
  return immortal<AttentionFusionUpTo<256>>();
}

}  // namespace omnifer::passes
