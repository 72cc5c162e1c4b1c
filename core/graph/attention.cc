// The attention primitive, and the function that builds it.
#include "graph/attention.h"

#include <algorithm>

#include "graph/build.h"
#include "graph/fields.h"
#include "graph/pages.h"
#include "graph/verify.h"
#include "graph/views.h"

namespace omnifer {
namespace {

using Extra = Attention::Extra;

constexpr std::array<const char*, Attention::kExtras> kExtraNames = {"bias",    "outer_bias", "places",
                                                                     "lengths", "sinks",      "pages"};
constexpr std::array<Value AttentionInputs::*, Attention::kExtras> kExtraMembers = {
    &AttentionInputs::bias,    &AttentionInputs::outer_bias, &AttentionInputs::places,
    &AttentionInputs::lengths, &AttentionInputs::sinks,      &AttentionInputs::pages};

// So that a few of these add up without overflow.
int64_t bounded(int64_t number) { return std::clamp(number, -Attention::kUnbounded, Attention::kUnbounded); }

void check_factors(AttentionInputs& inputs) {
  const Value& q = inputs.q;
  Graph& graph = q.graph();
  if (!is_float(q.dtype()) || bits_of(q.dtype()) < 16 || inputs.k.dtype() != q.dtype() ||
      inputs.v.dtype() != q.dtype()) {
    fail(Code::kInvalidArgument, "attention needs floats of one type, got ", q.dtype(), ", ", inputs.k.dtype(), " and ",
         inputs.v.dtype());
  }
  if (q.rank() != 4 || inputs.k.rank() != 4 || inputs.v.rank() != 4 || (inputs.pages && inputs.pages.rank() != 2)) {
    fail(Code::kInvalidArgument, "attention needs four axes in Q, K and V, and two in a table of pages");
  }
  const Shape leading = {inputs.pages ? inputs.k.dim(0) : q.dim(0), inputs.k.dim(1), inputs.k.dim(2)};
  const auto fit = [&](Value& x, const Shape& shape, const char* what) {
    for (int axis = 0; axis < 4; ++axis) {
      graph.require(is_equal(x.shape[axis], shape[axis]), "expected ", what, " to have the shape ", shape, ", got ",
                    x.shape);
    }
    x = with_shape(x, shape);
  };
  fit(inputs.k, leading + Shape{q.dim(3)}, "K");
  fit(inputs.v, leading + Shape{inputs.v.dim(3)}, "V");
  const Dim& groups = leading[1];
  if (groups != q.dim(1)) {
    graph.require(is_equal(floor_div(q.dim(1), groups) * groups, q.dim(1)), "the ", q.dim(1),
                  " heads of Q do not divide among the ", groups, " of K and V");
  }
}

void fit_extras(AttentionInputs& inputs) {
  const Shape scores = inputs.score_shape();
  const DType real = compute_type(inputs.q.dtype());
  const auto fit_reals = [&](Value& x, const Shape& shape) {
    if (!x) return;
    const bool usable = compute_type(x.dtype()) == real && bits_of(x.dtype()) >= 16;
    x = broadcast_to(usable ? x : cast(x, real), shape);
  };
  const auto fit_integers = [](Value& x, const Shape& shape) {
    if (x) x = broadcast_to(cast(x, DType::kInt64), shape);
  };
  fit_reals(inputs.bias, scores);
  fit_reals(inputs.outer_bias, {scores[0], scores[1], scores[3]});
  fit_reals(inputs.sinks, {scores[1]});
  fit_integers(inputs.places, {scores[0]});
  fit_integers(inputs.lengths, {scores[0]});
  if (inputs.pages) {
    // The lookup checks the numbers, so no attention kernel has to.
    const Value checked = checked_pages(inputs.pages, inputs.k.dim(0));
    inputs.q.graph().require(is_at_most(inputs.paged_keys, checked.dim(1) * inputs.k.dim(2)),
                             "the pages have no room for ", inputs.paged_keys, " keys");
    inputs.pages = broadcast_to(checked, {scores[0], checked.dim(1)});
  }
}

}  // namespace

int Attention::input_of(Extra extra) const {
  return 3 + static_cast<int>(std::count(extras.begin(), extras.begin() + static_cast<int>(extra), true));
}

const Operand* Attention::operand_of(Extra extra, const Call& call) const {
  return has(extra) ? &call.inputs[input_of(extra)] : nullptr;
}

int64_t Attention::page_of(const Call& call, int64_t sequence, int64_t key) const {
  const Operand* pages = operand_of(Extra::kPages, call);
  if (pages == nullptr) return sequence;
  return pages->as<int64_t>()[sequence * pages->strides[0] + key / call.inputs[1].shape[2] * pages->strides[1]];
}

int64_t Attention::key_count(const Call& call) const {
  return has(Extra::kPages) ? call.sizes[1] : call.inputs[1].shape[2];
}

Ints Attention::output_strides(const Ints& output_shape) const {
  const Ints dense = dense_strides(output_shape);
  Ints strides(4, 1);
  for (size_t axis = 0; axis < 3; ++axis) strides[order[axis]] = dense[axis];
  return strides;
}

void Attention::list(Fields& fields) const {
  fields.add("scale", scale);
  if (soft_cap != 0) fields.add("soft_cap", soft_cap);
  if (first_place != 0) fields.add("first_place", first_place);
  if (behind != kUnbounded) fields.add("behind", behind);
  if (ahead != kUnbounded) fields.add("ahead", ahead);
  if (paged_keys != 0) fields.add("paged_keys", paged_keys);
  if (fill) fields.add("fill", *fill);
  fields.add("zero_masked_rows", zero_masked_rows).add("order", order);
  for (size_t i = 0; i < extras.size(); ++i) fields.add(kExtraNames[i], extras[i]);
}

// As if every key were seen, since a call's addresses may be on a device or not yet known.
double Attention::flops(const Call& call) const {
  const auto per_key = static_cast<double>(call.outputs[0].count() + call.inputs[0].count());
  return 2 * per_key * static_cast<double>(key_count(call));
}

void Attention::verify(const NodeCheck& check) const {
  check.expect_counts(3 + std::ranges::count(extras, true), 1);
  const AttentionInputs inputs = AttentionInputs::of(check.node);
  const Value& q = inputs.q;
  for (const Value& x : {q, inputs.k, inputs.v}) {
    check.expect(x.rank() == 4 && x.dtype() == q.dtype(), "its queries, keys and values differ in rank or type");
  }
  check.expect_same(q.dim(3), inputs.k.dim(3), "its queries and keys differ in width");
  check.expect_same(sub_shape(inputs.k.shape, 0, 3), sub_shape(inputs.v.shape, 0, 3),
                    "its keys and values do not pair");
  check.expect_same(q.dim(0), (inputs.pages ? inputs.pages : inputs.k).dim(0), "its keys have the wrong batch");
  if (inputs.bias) check.expect_same(inputs.bias.shape, inputs.score_shape(), "its bias has the wrong shape");
  check.expect_same(check.output().shape, {q.dim(order[0]), q.dim(order[1]), q.dim(order[2]), inputs.v.dim(3)},
                    "its output has the wrong shape");
  check.expect_same_compute_type(q.dtype(), check.output().dtype);
}

KeySpan KeySpan::among(int64_t start, int64_t count) const {
  const int64_t low = std::clamp<int64_t>(first - start, 0, count);
  return {low, std::clamp(end - start, low, count)};
}

Sight::Sight(const Attention& attention, const Call& call, int64_t sequence) {
  const auto number = [&](Extra extra, int64_t otherwise) {
    const Operand* numbers = attention.operand_of(extra, call);
    return numbers != nullptr ? numbers->as<int64_t>()[sequence * numbers->strides[0]] : otherwise;
  };
  const int64_t keys = attention.key_count(call);
  length_ = std::clamp<int64_t>(number(Extra::kLengths, keys), 0, keys);
  const int64_t place = attention.has_window() ? bounded(call.sizes[0]) + bounded(number(Extra::kPlaces, 0)) : 0;
  window_.first = attention.behind == Attention::kUnbounded ? -Attention::kUnbounded : place - attention.behind;
  window_.end = attention.ahead == Attention::kUnbounded ? Attention::kUnbounded : place + attention.ahead + 1;
}

KeySpan Sight::of(int64_t first_query, int64_t queries) const {
  return KeySpan{window_.first + first_query, window_.end + first_query + queries - 1}.among(0, length_);
}

AttentionInputs AttentionInputs::of(const Node& attention) {
  AttentionInputs inputs{.q = attention.inputs[0], .k = attention.inputs[1], .v = attention.inputs[2]};
  inputs.paged_keys = attention.primitive->as<Attention>().paged_keys;
  const auto& extras = attention.primitive->as<Attention>().extras;
  for (size_t i = 0, number = 3; i < extras.size(); ++i) {
    if (extras[i]) inputs.*kExtraMembers[i] = attention.inputs[number++];
  }
  return inputs;
}

Value attend(Attention attention, AttentionInputs inputs) {
  attention.behind = bounded(attention.behind);
  attention.ahead = bounded(attention.ahead);
  if (!attention.has_window()) {
    attention.first_place = 0;
    inputs.places = inputs.outer_bias = {};
  }
  check_factors(inputs);
  fit_extras(inputs);
  attention.paged_keys = inputs.paged_keys;

  Values operands = {inputs.q, inputs.k, inputs.v};
  for (size_t i = 0; i < kExtraMembers.size(); ++i) {
    const Value& extra = inputs.*kExtraMembers[i];
    attention.extras[i] = static_cast<bool>(extra);
    if (extra) operands.push_back(extra);
  }
  const Value& q = inputs.q;
  const Ints order = {attention.order[0], attention.order[1], attention.order[2], 3};
  const Type type = Type::tensor(q.dtype(), {q.dim(order[0]), q.dim(order[1]), q.dim(order[2]), inputs.v.dim(3)});
  const Value stored = q.graph().add(std::make_shared<Attention>(std::move(attention)), std::move(operands), {type})[0];
  return transpose(stored, inverse(order));
}

}  // namespace omnifer
