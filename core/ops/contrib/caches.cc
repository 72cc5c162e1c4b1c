// GroupQueryAttention's special caches.
#include "ops/contrib/caches.h"

#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/contrib/blocks.h"
#include "ops/quantization.h"

namespace omnifer::ops {

Value WindowedCache::evicted(const Value& lengths) const {
  Graph& graph = lengths.graph();
  const Value bulk = size_scalar(graph, capacity - window + 1);
  return (maximum(lengths - size_scalar(graph, capacity), 0) + bulk - 1) / bulk * bulk;
}

Value WindowedCache::kept(const Value& staged, const Value& shift) const {
  const Value rows = clamped(shift + iota(staged.graph(), capacity), staged.dim(2));
  return take_along(staged, 2, unsqueeze(unsqueeze(rows, 1), 3));
}

CacheCoding CacheCoding::of(Op& op, int past, const char* kind, int scale, const Value& rows) {
  const std::string_view spread = get_choice(op, kind, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  const int64_t bits = op.get_int("kv_cache_bit_width", 8);
  if (spread == "NONE") return {};
  if (!op.has_input(scale) || !op.has_input(past)) invalid(kind, " ", spread, " needs a past and its scale");
  const DType stored = op.input(past).dtype();
  const bool is_known =
      bits == 4 ? stored == DType::kUint8 : bits == 8 && (stored == DType::kInt8 || stored == DType::kFloat8E4M3FN);
  if (!is_known) invalid("a quantised cache is 8 bits of int8 or float8, or 4 of uint8, not ", bits, " of ", stored);
  const Shape shape = spread == "PER_TENSOR" ? Shape() : Shape{rows.dim(1), 1, rows.dim(3)};
  const Value factors = flatten(cast(float_input(op, scale), DType::kFloat32));
  return {reshape(expect_shape(factors, {product(shape)}, "a cache's scale"), shape), stored, rows.dtype(), bits == 4};
}

Value CacheCoding::encode(const Value& rows) const {
  if (!scale) return rows;
  const Value steps = cast(rows, DType::kFloat32) / scale;
  if (!has_nibbles) return quantize_steps(steps, {}, stored);
  const Value nibbles = cast(quantize_steps(clamp(steps, -8, 7), {}, DType::kInt8) + 8, stored);
  const Value pairs = split_axis(nibbles, 3, {floor_div(rows.dim(3), 2), 2});
  return pick(pairs, 4, 0) + pick(pairs, 4, 1) * 16;
}

Value CacheCoding::decode(const Value& cache) const {
  if (!scale) return cache;
  if (!has_nibbles) return cast(cast(cache, DType::kFloat32) * scale, real);
  const Value nibbles = reshape(unpacked(cache, 4), sub_shape(cache.shape, 0, 3) + Shape{2 * cache.dim(3)});
  return cast((cast(nibbles, DType::kFloat32) - 8) * scale, real);
}

}  // namespace omnifer::ops
