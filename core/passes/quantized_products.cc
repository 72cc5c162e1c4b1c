// Products of dequantised operands become products of their 8-bit numbers, scaled afterwards. That is exact where each
// scale and zero point is the same all along the sum.
#include <algorithm>
#include <cmath>

#include "base/immortal.h"
#include "graph/integer_products.h"
#include "graph/views.h"
#include "passes/dequantization.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);

// Stands for (bytes - zero) * scale. The zero point has the bytes' type, and may be null.
struct Factor {
  Value bytes;
  Value zero;
  Value scale;
};

// x with size 1 along the axes [begin, end), if it is the same along them, and along any other that it repeats.
std::optional<Value> uniform_along(Value x, int begin, int end) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_constant_along(x, axis)) {
      x.shape[axis] = 1;
    } else if (axis >= begin && axis < end) {
      return std::nullopt;
    }
  }
  return x;
}

// The zero point in its operand's own type, if it is certain to fit.
std::optional<Value> as_bytes(const Value& zero, DType dtype) {
  const auto& parts = immortal<Dequantization>();
  if (const std::optional<Match> found = match(parts.floats, Site::of(zero))) {
    const Site& integers = *(*found)[parts.values];
    if (integers.dtype() == dtype) return integers.value();
  }
  const std::optional<Tensor> known = known_tensor(zero);
  const double lowest = is_signed(dtype) ? -128 : 0;
  const auto fits = [&](double x) { return x == std::floor(x) && x >= lowest && x <= lowest + 255; };
  if (!known || !std::ranges::all_of(known->to_doubles(), fits)) return std::nullopt;
  return cast(zero, dtype);
}

// A dequantised operand, whose scale and zero point must be the same along the axes [begin, end).
std::optional<Factor> factor_of(const Dequantization& parts, Match& found, int begin, int end) {
  const auto part = [&](const Pattern& pattern) {
    return found[pattern] != nullptr ? found[pattern]->value() : Value{};
  };
  const Value bytes = part(parts.values);
  const Value given_scale = part(parts.scale);
  const Value given_zero = part(parts.zero);
  const std::optional<Value> scale =
      uniform_along(given_scale ? given_scale : full(bytes.graph(), DType::kFloat32, bytes.shape, 1), begin, end);
  std::optional<Value> zero = given_zero ? uniform_along(given_zero, begin, end) : given_zero;
  if (!scale || !zero) {
    found.miss("a scale or a zero point changes along the sum");
    return std::nullopt;
  }
  if (given_zero) zero = as_bytes(*zero, bytes.dtype());
  if (!zero) {
    found.miss("a zero point does not fit its operand's type");
    return std::nullopt;
  }
  return Factor{bytes, *zero, *scale};
}

// A depthwise sum is made in floats, times a power of two, and need not go through int32.
struct SumsInFloats {
  Pattern sums = anything();
  Pattern power = literal();
  Pattern integers = cast(sums * power);
};

Value scaled(const Value& sums, const Value& scale) {
  const auto& parts = immortal<SumsInFloats>();
  const std::optional<Match> found = match(parts.integers, Site::of(sums));
  if (!found) return cast(sums, DType::kFloat32) * scale;
  return (*found)[parts.sums]->value() * (scale * *(*found)[parts.power]->literal());
}

Value integer_form_of_matmul(const Factor& a, const Factor& b) {
  return scaled(integer_matmul(a.bytes, a.zero, b.bytes, b.zero), a.scale * b.scale);
}

Value integer_form_of_conv(const Node& node, const Factor& x, const Factor& filter) {
  const auto& conv = node.primitive->as<Conv>();
  const Value& input = node.inputs[0];
  const int rank = input.rank();
  Sliding sliding = {conv.window, conv.before, {}, sub_shape(node.outputs[0].shape, 1, -1)};
  for (int axis = 0; axis < rank - 2; ++axis) {
    const Dim reach = (sliding.output[axis] - 1) * conv.window.strides[axis] +
                      (node.inputs[1].shape[axis + 1] - 1) * conv.window.dilations[axis] + 1;
    sliding.after.push_back(max_of(reach - input.shape[axis + 1] - sliding.before[axis], 0));
  }
  const auto flat = [](const Value& parameter) {
    return parameter ? reshape(parameter, {parameter.dim(0)}) : parameter;
  };
  const Value sums = integer_conv(move_axis(x.bytes, -1, 1), flat(x.zero), move_axis(filter.bytes, -1, 1),
                                  flat(filter.zero), sliding, conv.groups);
  return scaled(move_axis(sums, 1, -1), flat(x.scale) * flat(filter.scale));
}

bool has_short_sum(const Site& product, const Match& /*match*/) {
  const Node& node = *product.node;
  const Value& right = node.inputs[1];
  const Dim terms =
      node.kind() == Kind::kConv ? omnifer::product(sub_shape(right.shape, 1, right.rank())) : right.dim(-2);
  return terms.upper() <= kLongestSum;
}

Pattern in_bytes(const Dequantization& operand) {
  return operand.real.such_that([&operand](const Site& real, const Match& found) {
    const DType values = found[operand.values]->dtype();
    return real.dtype() == DType::kFloat32 && is_byte(values);
  });
}

class IntegerProductFusion : public Fusion {
 public:
  const char* name() const override { return "an integer product"; }
  const Pattern& pattern() const override { return product_; }

  void rewrite(Node& node, Match& found) const override {
    const bool convolves = node.kind() == Kind::kConv;
    const int rank = node.inputs[0].rank();
    const auto right = convolves ? factor_of(right_, found, 1, rank) : factor_of(right_, found, rank - 2, rank - 1);
    const auto left = factor_of(left_, found, convolves ? 0 : rank - 1, rank);
    if (!left || !right) return;
    become_copy(node, convolves ? integer_form_of_conv(node, *left, *right) : integer_form_of_matmul(*left, *right));
  }

 private:
  Dequantization left_;
  Dequantization right_;
  Pattern product_ = one_of({matmul(in_bytes(left_), in_bytes(right_)), conv(in_bytes(left_), in_bytes(right_))})
                         .such_that(has_no_epilogue)
                         .provided(has_short_sum, "its sum could overflow 32 bits");
};

// A depthwise convolution is short of memory's speed, not of arithmetic, so it widens its bytes as it reads them.
class ByteDepthwiseFusion : public Fusion {
 public:
  const char* name() const override { return "a depthwise convolution of bytes"; }
  const Pattern& pattern() const override { return product_; }

  void rewrite(Node& node, Match& found) const override {
    auto conv = std::make_shared<Conv>(node.primitive->as<Conv>());
    conv->zero_point = static_cast<int64_t>(*zero_point(found));
    const Value bytes = found[input_.values]->value();
    node.inputs[0] = bytes;
    node.primitive = std::move(conv);
  }

 private:
  static constexpr int64_t kLeastChannels = 16;

  std::optional<double> zero_point(const Match& found) const {
    return found[input_.zero] != nullptr ? found[input_.zero]->literal() : 0;
  }

  bool suits(const Node& node, const Match& found) const {
    const Value& filter = node.inputs[1];
    const int64_t groups = node.primitive->as<Conv>().groups;
    const std::optional<double> zero = zero_point(found);
    return filter.rank() == 4 && filter.constant() != nullptr && groups >= kLeastChannels && filter.dim(0) == groups &&
           filter.dim(3) == 1 && found[input_.scale] == nullptr && zero && *zero == std::floor(*zero) &&
           std::abs(*zero) <= 255;
  }

  Dequantization input_;
  Pattern product_ = conv(in_bytes(input_), anything()).such_that([this](const Site& product, const Match& found) {
    return suits(*product.node, found);
  });
};

// values * scale in float32, where the values are float8.
struct Float8Factor {
  Pattern values = anything().such_that([](const Site& x, const Match&) { return x.dtype() == DType::kFloat8E4M3FN; });
  Pattern scale = anything();
  Pattern floats = copied(copy(values));
  Pattern zero = anything().such_that([](const Site& x, const Match&) { return x.literal() == 0.0; });
  Pattern real = copied(copied(one_of({floats - zero, floats})) * scale).such_that([](const Site& x, const Match&) {
    return x.dtype() == DType::kFloat32;
  });
};

class Float8ProductFusion : public Fusion {
 public:
  const char* name() const override { return "a float8 product"; }
  const Pattern& pattern() const override { return product_; }

  void rewrite(Node& node, Match& found) const override {
    const int rank = node.inputs[0].rank();
    const std::optional<Value> left_scale = uniform_along(found[left_.scale]->value(), rank - 1, rank);
    const std::optional<Value> right_scale = uniform_along(found[right_.scale]->value(), rank - 2, rank - 1);
    if (!left_scale || !right_scale) return found.miss("a scale changes along the sum");
    const Values factors = {found[left_.values]->value(), found[right_.values]->value()};
    become_copy(node, node.graph->add(node.primitive, factors, node.outputs)[0] * (*left_scale * *right_scale));
  }

 private:
  Float8Factor left_;
  Float8Factor right_;
  Pattern product_ = matmul(left_.real, right_.real).such_that(has_no_epilogue);
};

}  // namespace

const Fusion& float8_product_fusion() { return immortal<Float8ProductFusion>(); }

const Fusion& byte_depthwise_fusion() { return immortal<ByteDepthwiseFusion>(); }

const Fusion& integer_product_fusion() { return immortal<IntegerProductFusion>(); }

}  // namespace omnifer::passes
