// Weights of a few bits, packed in bytes and scaled block by block.
#include "ops/contrib/blocks.h"

#include <algorithm>
#include <array>

#include "graph/block_weight.h"
#include "graph/recipe.h"
#include "graph/views.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/quantization.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

int bits_argument(const Op& op) { return checked_bits(op.get_int("bits", 4)); }

// The same bytes read as uint4 or uint2, when they are needed.
std::shared_ptr<const Constant> lazily_unpacked(const std::shared_ptr<const Constant>& bytes, int bits) {
  return make_constant(bits == 4 ? DType::kUint4 : DType::kUint2, {checked_mul(bytes->count(), 8 / bits)},
                       Encoded{ConstantView::whole(bytes)});
}

Value matmul_n_bits(Op& op) {
  const Value a = float_input(op, 0);
  const int bits = bits_argument(op);
  const int64_t k = get_count(op, "K");
  const int64_t n = get_count(op, "N");
  const int64_t block_size = get_count(op, "block_size");
  const int64_t blocks = ceil_div(k, block_size);
  if (op.get_int("weight_prepacked", 0) != 0) {
    fail(Code::kUnsupported, "attribute \"weight_prepacked\" is not supported: B is in the layout of another runtime");
  }
  const Value bias = op.has_input(5) ? expect_shape(op.input(5), {n}, "the bias") : Value{};
  const bool tolerates_bytes = op.get_int("accuracy_level", 0) == 4;
  if (product(op.input(1).shape) == 0) {
    // Empty weights stand for a projection that is left out, so there is nothing for their parameters to scale.
    for (const int index : {2, 3, 4}) op.ignore_input(index);
    const Shape shape = sub_shape(expect_least_rank(a, 1, "A").shape, 0, -1) + Shape{n};
    return bias ? broadcast_to(bias, shape) : full(op.graph(), a.dtype(), shape, 0);
  }
  const Value fields = unpacked(expect_shape(op.input(1), {n, blocks, block_size * bits / 8}, "B"), bits);
  const Value scales = reshape(float_input(op, 2), {n, blocks});
  // Constants are turned once, so that dequantising runs along whole rows of N, as the product then does.
  const auto turned = [](const Value& x) {
    return x.constant() != nullptr && x.constant()->count() > 1 ? whole(transpose(x, {1, 0})) : transpose(x, {1, 0});
  };
  const Quantized x = {turned(slice(reshape(fields, {n, blocks * block_size}), 1, 0, k)), turned(scales),
                       turned(zero_points(op.optional_input(3), scales, bits))};
  const auto weights = [&](const Quantized& part) { return cast(dequantize(part), a.dtype()); };
  // g_idx gives each row of the weights its block.
  const auto by_row = [&](const Value& rows) {
    return take(rows, 0, slice(expect_rank(op.input(4), 1, "g_idx"), 0, 0, k));
  };
  Value y = matmul(
      a, op.has_input(4) ? weights({x.values, by_row(x.scale), by_row(x.zero)}) : by_blocks(x, 0, block_size, weights));
  if (tolerates_bytes) y = tolerating_bytes(y);
  return bias ? y + bias : y;
}

// What the codes of bitsandbytes stand for, in units of their block's largest magnitude.
using Levels = std::array<double, 16>;
constexpr Levels kFloat4 = {0,    1 / 192.0,  2 / 3.0,  1,  1 / 3.0,  0.5,  1 / 6.0,  0.25,
                            -0.0, -1 / 192.0, -2 / 3.0, -1, -1 / 3.0, -0.5, -1 / 6.0, -0.25};
// From "QLoRA" (Dettmers and others, 2023), appendix E.
constexpr Levels kNormalFloat4 = {
    -1,          -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
    0.079580300, 0.16093020,  0.24611230,  0.33791524,  0.44070983,  0.56261700,  0.72295684,   1};

// The blocks run through the whole of the weights [N, K], from row to row.
Value matmul_bnb4(Op& op) {
  const Value a = float_input(op, 0);
  const int64_t k = get_count(op, "K");
  const int64_t n = get_count(op, "N");
  const int64_t count = checked_mul(k, n);
  const int64_t type = op.get_int("quant_type");
  if (type != 0 && type != 1) invalid("attribute \"quant_type\" must be 0 or 1, got ", type);
  op.ignore("training_mode");  // it says what a backward pass keeps
  if (op.input(1).dtype() != DType::kUint8) invalid("packed weights must be uint8, got ", op.input(1).dtype());

  const Value bytes = expect_shape(flatten(op.input(1)), {ceil_div(count, int64_t{2})}, "B");
  // A byte's high half comes first.
  const Value four = full(op.graph(), DType::kUint8, {}, 4);
  const Value codes = unpacked(apply(Fn::kShiftLeft, bytes, four) | apply(Fn::kShiftRight, bytes, four), 4);
  const Levels& meanings = type == 0 ? kFloat4 : kNormalFloat4;
  const Value table =
      op.graph().constant(Tensor::of_doubles(DType::kFloat32, {16}, {meanings.begin(), meanings.end()}));
  const Value levels = slice(take(table, 0, cast(codes, DType::kInt32)), 0, 0, count);
  const Value flat = by_blocks({levels, flatten(float_input(op, 2)), {}}, 0, get_count(op, "block_size"),
                               [&](const Quantized& part) { return cast(dequantize(part), a.dtype()); });
  const Value weights = reshape(flat, {n, k});
  return matmul(a, op.get_flag("transB", true) ? transpose(weights, {1, 0}) : weights);
}

// Only the rows that are looked up are unpacked and dequantised.
Value dequantized_rows(Op& op, const Value& data, int gathered, const Value& indices) {
  const int quantized = data.axis(op.get_int("quantize_axis", 1));
  int64_t block_size = get_count(op, "block_size", 128, is_float(data.dtype()) ? 0 : 1);
  if (block_size == 0) block_size = std::max<int64_t>(op.graph().pin(data.dim(quantized)), 1);  // one block
  const bool bytes = data.dtype() == DType::kUint8;
  if (!bytes) op.ignore("bits");  // any other type says itself how many it has
  const int bits = bytes ? bits_argument(op) : 8;
  if (bits < 8 && gathered == data.rank() - 1) invalid("packed bytes cannot be gathered along their last axis");

  Value scale = expect_rank(float_input(op, 2), data.rank(), "the scales");
  if (is_float(data.dtype())) {
    Shape shape = data.shape;
    shape[quantized] = scale.dim(quantized);
    scale = broadcast_to(scale, shape);
  }
  const Value rows = take(data, gathered, indices);
  Quantized x = {bytes ? unpacked(rows, bits) : rows, scale, op.optional_input(3)};
  if (bytes && x.zero) x.zero = zero_points(x.zero, scale, bits);
  const auto real = [&](const Quantized& part) { return cast(dequantize(part), scale.dtype()); };
  Value places = indices;
  if (gathered == quantized)
    places = modulo(indices, size_scalar(op.graph(), data.dim(gathered))) / static_cast<double>(block_size);
  if (x.zero) x.zero = take(expect_shape(x.zero, scale.shape, "the zero points"), gathered, places);
  x.scale = take(scale, gathered, places);
  if (bytes && !x.zero) x.zero = zero_points({}, x.scale, bits);
  if (gathered == quantized) return real(x);
  return by_blocks(x, quantized + (quantized > gathered ? indices.rank() - 1 : 0), block_size, real);
}

// Unlike Gather, it gives zeros for an index that is out of range.
Value gather_block_quantized(Op& op) {
  const Value data = number_input(op, 0);
  const Value indices = cast(integer_input(op, 1), DType::kInt64);
  const int gathered = data.axis(op.get_int("gather_axis", 0));
  const Value count = size_scalar(op.graph(), data.dim(gathered));
  const Value inside = less_equal(-count, indices) & less(indices, count);
  const Value rows = dequantized_rows(op, data, gathered, where(inside, indices, 0));
  return where(extend_rank(inside, rows.rank() - gathered), rows, 0);
}

}  // namespace

int checked_bits(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) fail(Code::kUnsupported, "weights may have 2, 4 or 8 bits, not ", bits);
  return static_cast<int>(bits);
}

Value unpacked(const Value& bytes, int bits) {
  if (bytes.dtype() != DType::kUint8) invalid("packed weights must be uint8, got ", bytes.dtype());
  if (bits == 8) return bytes;
  Graph& graph = bytes.graph();
  const Shape shape = sub_shape(bytes.shape, 0, -1) + Shape{bytes.dim(-1) * (8 / bits)};
  if (bytes.constant() != nullptr && is_whole(bytes))
    return reshape(graph.constant(lazily_unpacked(bytes.node->constant, bits)), shape);
  const Value shifts = cast(iota(graph, 8 / bits, 0, bits), DType::kUint8);
  return reshape(apply(Fn::kShiftRight, unsqueeze(bytes, -1), shifts) & ((1 << bits) - 1), shape);
}

Value zero_points(const Value& given, const Value& scale, int bits) {
  if (!given) return full(scale.graph(), DType::kUint8, scale.shape, 1 << (bits - 1));
  if (given.dtype() != DType::kUint8) return reshape(given, scale.shape);
  const Shape packed = sub_shape(scale.shape, 0, -1) + Shape{ceil_div(scale.dim(-1) * bits, Dim(8))};
  return slice(unpacked(reshape(given, packed), bits), -1, 0, scale.dim(-1));
}

Table block_quantized_operators() {
  return {
      {"GatherBlockQuantized", gather_block_quantized}, {"MatMulBnb4", matmul_bnb4}, {"MatMulNBits", matmul_n_bits}};
}

}  // namespace omnifer::ops
