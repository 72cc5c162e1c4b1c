// Choosing the float32 products that may run in TF32: the large hidden layers of a network, and nothing else.
//
// TF32 keeps three decimal digits of each operand. A network's features do not mind, and it is several times faster.
// Raw data does mind: a year, a longitude, a position, an id. So a product has to show that it is in a network.
#include <algorithm>
#include <unordered_set>

#include "passes/rewrite.h"
#include "passes/sensitivity.h"

namespace omnifer::passes {
namespace {

constexpr int64_t kShortestSum = 16;
constexpr int64_t kLongSum = 128;
constexpr int64_t kFewestFilters = 8;
constexpr int64_t kSmallestMatrix = 128 * 128;

// What a buffer's numbers are. A mixture of two counts as the later one.
enum class Numbers : uint8_t {
  kWeights,   // known before a run
  kRaw,       // the caller's, or positions, ids or flags
  kLinear,    // sums of those, which are as raw
  kFeatures,  // activated, normalised or embedded
  kRounded,   // features that have been through a narrow product already
};

bool is_activation(const Instr& instr) {
  const Family family = family_of(instr.fn);
  return family == Family::kReal || family == Family::kExtreme || family == Family::kSelection ||
         family == Family::kRow;
}

bool is_convolution(const Node& node) { return node.kind() == Kind::kConv; }

bool is_large(const Node& node) {
  const Value& right = node.inputs[1];
  if (is_convolution(node)) {
    const Dim& filters = node.outputs[0].shape.back();
    const Dim terms = product(sub_shape(right.shape, 1, right.rank()));
    return terms.upper() >= kShortestSum && filters.upper() >= kFewestFilters;
  }
  return right.dim(-2).upper() >= kShortestSum && (right.dim(-2) * right.dim(-1)).upper() >= kSmallestMatrix;
}

// A network's first convolution over a picture, whose pixels have fewer digits than TF32.
bool reads_a_picture(const Node& node) {
  const Shape& shape = node.inputs[0].shape;
  return is_convolution(node) && std::count(shape.begin() + 1, shape.end() - 1, Dim(1)) + 2 <= std::ssize(shape) - 2;
}

// A decoder's last convolution, whose few channels each take a long sum over a window.
bool makes_a_picture(const Node& node) {
  const Value& filter = node.inputs[1];
  return is_convolution(node) && product(sub_shape(filter.shape, 1, -1)) != 1 &&
         product(sub_shape(filter.shape, 1, filter.rank())).lower() >= kLongSum;
}

// Attention and recurrences are found in networks only.
bool is_always_in_a_network(const Node& node) {
  return is_layer(node) && node.kind() != Kind::kMatMul && !is_convolution(node);
}

// Bytes may be quantised features. Other integers are not.
bool carries_features(DType dtype) { return is_float(dtype) || (is_integer(dtype) && size_of(dtype) == 1); }

// The nodes whose results go on into a layer.
std::unordered_set<const Node*> feeders_of_layers(const Graph& graph) {
  std::unordered_set<const Node*> feeders;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_layer(*node) && !feeders.contains(&*node)) continue;
    for (const Value& input : node->inputs) {
      if (carries_features(input.dtype())) feeders.insert(input.node);
    }
  }
  return feeders;
}

class Chooser {
 public:
  explicit Chooser(const Graph& graph) : feeders_(feeders_of_layers(graph)), deciding_(deciding_layers(graph)) {}

  // Nodes come in order.
  bool tolerates_tf32(const Node& node) {
    const bool tolerates = is_always_in_a_network(node) || (is_layer(node) && is_hidden_layer(node));
    const bool narrow = is_layer(node) && size_of(node.inputs[0].dtype()) < 4;
    numbers_[&node] = tolerates || narrow ? Numbers::kRounded : numbers_made_by(node);
    return tolerates;
  }

 private:
  Numbers numbers_in(const Value& x) const {
    const Numbers numbers = numbers_.at(x.node);
    return carries_features(x.dtype()) ? numbers : std::min(numbers, Numbers::kRaw);
  }

  bool is_raw(const Value& x) const { return numbers_in(x) == Numbers::kRaw || numbers_in(x) == Numbers::kLinear; }

  bool is_hidden_layer(const Node& node) const {
    const Value& left = node.inputs[0];
    const bool paints = makes_a_picture(node) && numbers_in(left) == Numbers::kRounded;
    if (!(is_large(node) || paints) || deciding_.contains(&node)) return false;
    const Value& right = node.inputs[1];
    if (is_raw(right) || (is_raw(left) && !reads_a_picture(node))) return false;
    // A last layer gains nothing from exact sums of operands that are not exact.
    return feeders_.contains(&node) || std::max(numbers_in(left), numbers_in(right)) == Numbers::kRounded;
  }

  Numbers numbers_made_by(const Node& node) const {
    if (node.kind() == Kind::kConstant) return Numbers::kWeights;
    // Side by side with features, raw numbers are still there to be read.
    const auto raw = [this](const Value& x) { return is_raw(x); };
    if (node.kind() == Kind::kConcat && std::ranges::any_of(node.inputs, raw)) return Numbers::kRaw;
    Numbers numbers = node.inputs.empty() ? Numbers::kRaw : Numbers::kWeights;
    for (const Value& input : node.inputs) numbers = std::max(numbers, numbers_in(input));
    if (numbers == Numbers::kWeights) return numbers;
    if (is_layer(node)) numbers = std::max(numbers, Numbers::kLinear);
    const Expr& expr = node.primitive->expr;
    const bool activates = numbers == Numbers::kLinear && std::ranges::any_of(expr, is_activation);
    const bool embeds = node.kind() == Kind::kGather && numbers_in(node.inputs[0]) == Numbers::kWeights;
    return activates || normalises(expr) || embeds ? std::max(numbers, Numbers::kFeatures) : numbers;
  }

  std::unordered_set<const Node*> feeders_;
  std::unordered_set<const Node*> deciding_;
  std::unordered_map<const Node*, Numbers> numbers_;
};

}  // namespace

void allow_tf32(Graph& graph, bool classical) {
  Chooser chooser(graph);
  for (Node& node : graph.nodes) {
    if (classical ? !is_always_in_a_network(node) : !chooser.tolerates_tf32(node)) continue;
    const std::shared_ptr<Primitive> tolerant = node.primitive->clone();
    tolerant->tolerates_tf32 = true;
    node.primitive = tolerant;
  }
}

}  // namespace omnifer::passes
