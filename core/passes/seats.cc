// Having kernels write straight into a concatenation, and padding the rows that tensor cores read.
#include <algorithm>

#include "graph/block_weight.h"
#include "graph/build.h"
#include "graph/views.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

constexpr int64_t kAlignment = 16;  // in bytes, of a seat's start and of its pitch
constexpr int kDeepestNest = 256;
constexpr int64_t kShortestRow = 16;  // where there are few seats. A shorter one would leave vectors half empty.

int axis_of(const Node& concat) { return concat.primitive->as<Concat>().axis; }

// The elements from `axis` on, or 0 if that is not fixed.
int64_t row_of(const Shape& shape, int axis) {
  const Dim row = product(sub_shape(shape, axis, static_cast<int>(shape.size())));
  return row.is_constant() ? row.constant() : 0;
}

bool is_on_tensor_cores(const Node& node) {
  return is_product(node) && BlockWeight::under(node.inputs[1]) == nullptr &&
         (size_of(node.inputs[0].dtype()) < 4 || node.primitive->tolerates_tf32);
}

// A concat that goes on from an earlier one, as in a dense block, takes that one as its first part.
void nest_concats(Graph& graph) {
  std::unordered_map<const Node*, std::pair<Node*, Values>> latest;  // by their first parts, with all their parts
  for (Node& node : graph.nodes) {
    if (node.kind() != Kind::kConcat || node.inputs.size() > kDeepestNest) continue;
    auto& [earlier, parts] = latest[node.inputs[0].node];
    Values own = node.inputs;
    if (earlier != nullptr && axis_of(*earlier) == axis_of(node) && parts.size() < own.size() &&
        earlier->outputs[0].dtype == own[0].dtype() && std::equal(parts.begin(), parts.end(), own.begin())) {
      node.inputs.erase(node.inputs.begin() + 1, node.inputs.begin() + std::ssize(parts));
      node.inputs[0] = earlier->value();
    }
    earlier = &node;
    parts = std::move(own);
  }
}

class Seating {
 public:
  Seating(Graph& graph, bool few) : few_(few), readers_(graph) {
    int stage = 0;
    for (const Node& node : graph.nodes) {
      stages_[&node] = stage;
      if (is_host_step(node.kind())) ++stage;
    }
  }

  void seat_parts(Node& concat) {
    const Type& type = concat.outputs[0];
    const int64_t chunk = kAlignment / size_of(type.dtype);
    const int64_t pitch = concat.seat.pitch != 0 ? concat.seat.pitch : row_of(type.shape, axis_of(concat));
    const int depth = depths_[&concat] + 1;
    if (pitch == 0 || pitch % chunk != 0 || depth > kDeepestNest || !is_private(concat)) return;
    int64_t column = 0;
    for (const Value& part : concat.inputs) {
      const int64_t row = row_of(part.shape, axis_of(concat));
      if (row == 0) return;
      if (column % chunk == 0 && part.dtype() == type.dtype && is_whole(part) &&
          std::ranges::count(readers_.of(part.node), &concat) == 1 && seat(*part.node, row, {pitch, &concat, column})) {
        depths_[part.node] = depth;
      }
      column += row;
    }
  }

  void pad_rows(const Value& left) {
    const int64_t chunk = kAlignment / size_of(left.dtype());
    const int64_t row = row_of(left.shape, left.rank() - 1);
    if (row > chunk && row % chunk != 0 && is_whole(left)) seat(*left.node, row, {round_up(row, chunk)});
  }

 private:
  // Whether it will lie in its stage's arena, and stay as it was written.
  bool is_private(const Node& node) const {
    return std::ranges::all_of(readers_.of(&node), [&](const Node* reader) {
      return reader != nullptr && is_kernel(reader->kind()) && reader->kind() != Kind::kScatter &&
             stages_.at(reader) == stages_.at(&node);
    });
  }

  bool can_be_seated(const Node& node) const {
    if (node.kind() == Kind::kConcat) return axis_of(node) + 1 == std::ssize(node.outputs[0].shape);
    if (few_) return node.kind() == Kind::kMap || node.kind() == Kind::kConv;
    if (node.kind() == Kind::kRows) return node.primitive->as<RowMap>().axes == Ints{-2};
    return node.kind() == Kind::kMap || node.kind() == Kind::kGather || node.kind() == Kind::kPool ||
           is_on_tensor_cores(node);
  }

  // Gives a map rows of that length.
  static bool cut_into_rows(Node& map, int64_t row) {
    const Shape& old = map.outputs[0].shape;
    int axis = static_cast<int>(old.size());
    while (axis > 0 && row_of(old, axis) % row != 0) --axis;
    const std::optional<Dim> rows = exact_div(product(sub_shape(old, axis, static_cast<int>(old.size()))), row);
    if (!rows || axis + 2 > kMaxRank) return false;
    const Shape shape = sub_shape(old, 0, axis) + Shape{*rows, row};
    Values inputs;
    for (const Value& input : map.inputs) {
      const std::optional<Value> reshaped = reshape_view(input, shape);
      if (!reshaped) return false;
      inputs.push_back(*reshaped);
    }
    map.inputs = std::move(inputs);
    map.outputs[0].shape = shape;
    return true;
  }

  bool seat(Node& node, int64_t row, const Seat& seat) {
    if (few_ && row < kShortestRow) return false;
    if (!can_be_seated(node) || !is_private(node) || node.outputs[0].shape.empty()) return false;
    if (node.outputs[0].shape.back() != row && !(node.kind() == Kind::kMap && cut_into_rows(node, row))) return false;
    node.seat = seat;
    std::vector<std::pair<Value*, Value>> moved;
    for (Node* reader : readers_.of(&node)) {
      for (Value& view : reader->inputs) {
        if (view.node != &node) continue;
        const std::optional<Value> seated = compose(view, node.value());
        if (!seated) {
          node.seat = {};
          return false;
        }
        moved.emplace_back(&view, *seated);
      }
    }
    for (auto& [view, seated] : moved) *view = std::move(seated);
    return true;
  }

  bool few_;
  Readers readers_;
  std::unordered_map<const Node*, int> stages_;
  std::unordered_map<const Node*, int> depths_;  // how many concats each lies in
};

}  // namespace

void give_seats(Graph& graph, bool few) {
  nest_concats(graph);
  Seating seating(graph, few);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->kind() == Kind::kConcat) seating.seat_parts(*node);
    if (!few && is_on_tensor_cores(*node) && node->inputs[1].constant() != nullptr) seating.pad_rows(node->inputs[0]);
  }
}

}  // namespace omnifer::passes
