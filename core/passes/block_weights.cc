// A map that only dequantises constants for a MatMul becomes a BlockWeight, so that no run has to expand it.
#include "base/immortal.h"
#include "graph/block_weight.h"
#include "graph/build.h"
#include "graph/fold.h"
#include "graph/views.h"
#include "passes/dequantization.h"
#include "passes/fusion.h"

namespace omnifer::passes {
namespace {

// A literal or a constant, perhaps of another type.
struct Parameter {
  Pattern source = anything().such_that([](const Site& x, const Match&) {
    return x.literal() || (x.operand != nullptr && x.operand->constant() != nullptr);
  });
  Pattern converted = one_of({source, cast(source)});
};

std::optional<Site> source_of(const Site& site) {
  const auto& parameter = immortal<Parameter>();
  const std::optional<Match> found = match(parameter.converted, site);
  return found ? std::optional(*(*found)[parameter.source]) : std::nullopt;
}

struct Parts {
  Site values;
  Site scales;
  std::optional<Site> zeros;
};

// If the operand is a constant's fields of 4 bits, each looked up in a table: that constant.
const Value* codes_of(const Value* operand) {
  if (operand == nullptr || operand->node->kind() != Kind::kGather || operand->node->inputs.size() != 2) return nullptr;
  const Value& table = operand->node->inputs[0];
  const Value& index = operand->node->inputs[1];
  if (table.constant() == nullptr || !is_fixed(table) || compute_type(table.dtype()) != DType::kFloat32) return nullptr;
  if (table.rank() != 2 || table.strides[0] != 0 || table.dim(1) != 16) return nullptr;
  const std::optional<Site> codes = source_of(Site::of(index));
  const Value* fields = codes && is_whole(index) ? codes->operand : nullptr;
  return fields != nullptr && fields->dtype() == DType::kUint4 && is_whole(*fields) ? fields : nullptr;
}

// `blocks` is the weight as [N, blocks, block size]. None if the part has no such view, or is to be one for each block
// and is not.
std::optional<ConstantView> view_for(const Site& part, const Value& blocks, bool per_block) {
  std::optional<Value> view =
      part.literal() ? full(blocks.graph(), DType::kFloat32, blocks.shape, *part.literal()) : part.seen_through(blocks);
  if (!view || !is_fixed(*view) || (per_block && !is_constant_along(*view, 2))) return std::nullopt;
  if (const Value* codes = codes_of(part.operand)) view->node = codes->node;
  return BlockWeight::part(per_block ? pick(*view, 2, 0) : *view);
}

std::optional<BlockWeight> weight_in(const Value& blocks, const Parts& parts) {
  const std::optional<ConstantView> values = view_for(parts.values, blocks, false);
  const std::optional<ConstantView> scales = view_for(parts.scales, blocks, true);
  if (!values || !scales) return std::nullopt;
  BlockWeight weight = {.values = *values, .scales = *scales, .expanded = blocks.dtype()};
  if (codes_of(parts.values.operand) != nullptr)
    weight.levels = constant_view(pick(parts.values.operand->node->inputs[0], 0, 0));
  if (parts.zeros && parts.zeros->literal()) {
    weight.zero = *parts.zeros->literal();
  } else if (parts.zeros) {
    weight.zeros = view_for(*parts.zeros, blocks, true);
    if (!weight.zeros) return std::nullopt;
  }
  return weight;
}

// A block is the whole depth, or one of the map's axes.
std::optional<BlockWeight> weight_in_any_blocks(const Value& right, const Parts& parts) {
  const int64_t depth = right.shape[0].constant();
  for (const Dim& size : Shape{depth} + right.buffer().shape) {
    if (!size.is_constant() || size == 0 || size.constant() % 8 != 0 || depth % size.constant() != 0) continue;
    const auto blocks = reshape_view(transpose(right, {1, 0}), {right.shape[1], depth / size.constant(), size});
    if (std::optional<BlockWeight> weight = blocks ? weight_in(*blocks, parts) : std::nullopt) return weight;
  }
  return std::nullopt;
}

bool is_one_fixed_matrix(const Site& x, const Match& /*match*/) {
  return x.operand->rank() == 2 && is_fixed(*x.operand) && product(x.operand->shape) != 0 && size_of(x.dtype()) >= 2;
}

// A float16 or bfloat16 model's product may be more precise than its rounded weights.
bool rounds_to_16_bits(const Site& x, const Match& /*match*/) {
  const Instr& last = x.operand->node->primitive->expr.back();
  return size_of(static_cast<DType>(last.integer)) == 2;
}

class BlockWeightFusion : public Fusion {
 public:
  const char* name() const override { return "a product with quantised weights"; }
  const Pattern& pattern() const override { return product_; }

  void rewrite(Node& node, Match& found) const override {
    const Site* zero = found[weight_.zero];
    const std::optional<Site> scales = source_of(*found[weight_.scale]);
    const std::optional<Site> zeros = zero != nullptr ? source_of(*zero) : std::nullopt;
    if (!scales || (zero != nullptr && !zeros)) return found.miss("its scales or zero points are not constants");
    const std::optional<BlockWeight> weight = weight_in_any_blocks(
        node.inputs[1], {*(found[levels_] ? found[levels_] : found[weight_.values]), *scales, zeros});
    if (!weight) return found.miss("its scales do not hold for blocks of 8, 16, 24 or more weights along the sum");
    node.inputs[1] = transpose(node.graph->constant(weight->constant()), {1, 0});
  }

 private:
  Dequantization weight_;
  Pattern levels_ = anything().such_that([](const Site& x, const Match&) { return codes_of(x.operand) != nullptr; });
  Pattern integers_ = weight_.real.such_that([this](const Site&, const Match& found) {
    const Value* values = found[weight_.values]->operand;
    return found[weight_.scale] != nullptr && values != nullptr && values->constant() != nullptr &&
           size_of(values->dtype()) == 1;
  });
  Pattern scaled_ = one_of({integers_, copied(levels_ * weight_.scale)});
  Pattern product_ = matmul(
      anything(), one_of({scaled_, rounded(scaled_).such_that(rounds_to_16_bits)}).such_that(is_one_fixed_matrix));
};

}  // namespace

const Fusion& block_weight_fusion() { return immortal<BlockWeightFusion>(); }

}  // namespace omnifer::passes
