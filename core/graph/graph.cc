// The primitive graph: adding nodes, and answering questions about sizes.
#include "graph/graph.h"

#include <unordered_map>
#include <utility>

#include "base/poll.h"
#include "graph/fold.h"
#include "graph/views.h"

namespace omnifer {

Type::Form Type::form_of(Datum::Kind kind) {
  switch (kind) {
    case Datum::Kind::kNone: return Form::kNone;
    case Datum::Kind::kTensor: return Form::kTensor;
    case Datum::Kind::kSequence: return Form::kSequence;
    case Datum::Kind::kMap: return Form::kMap;
  }
  return Form::kUnknown;
}

Graph& Value::graph() const {
  if (node == nullptr) fail(Code::kInvalidArgument, "an input is missing");
  return *node->graph;
}

const Type& Value::buffer() const {
  if (node == nullptr) fail(Code::kInvalidArgument, "an input is missing");
  return node->outputs[output];
}

int Value::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    fail(Code::kInvalidArgument, "axis ", axis, " is out of range for rank ", rank());
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

const Dim& Value::dim(int64_t axis) const { return shape[this->axis(axis)]; }

const Constant* Value::constant() const {
  return node != nullptr && node->kind() == Kind::kConstant ? node->constant.get() : nullptr;
}

Value Node::value(int output) { return {this, output, outputs[output].shape, strides_of(output), 0}; }

Shape Node::strides_of(int output) const {
  const Shape& shape = outputs[output].shape;
  if (seat.is_planar) {
    const Shape planes = row_major_strides(Shape{shape[0], shape.back()} + sub_shape(shape, 1, -1));
    return Shape{planes[0]} + sub_shape(planes, 2, static_cast<int>(planes.size())) + Shape{planes[1]};
  }
  return row_major_strides(seat.pitch == 0 ? shape : sub_shape(shape, 0, -1) + Shape{seat.pitch});
}

Dim Node::span_of(int output) const {
  const Shape& shape = outputs[output].shape;
  return seat.pitch == 0 ? product(shape) : product(sub_shape(shape, 0, -1)) * seat.pitch;
}

Type type_of(const Value& value) { return {value.buffer().form, value.dtype(), value.shape}; }

Graph::Graph(Evaluator evaluator, int inherited_symbols, Symbols hints)
    : evaluator_(evaluator),
      hints_(hints.begin(), hints.end()),
      inherited_(inherited_symbols),
      early_symbols_(inherited_),
      symbol_count_(inherited_),
      unbound_from_(inherited_) {}

Graph::~Graph() = default;

std::unique_ptr<Graph> Graph::live_copy(Symbols hints) const {
  std::unordered_map<const Node*, Node*> copies;
  for (const Value& output : outputs) copies[output.node];
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (node->kind() == Kind::kInput || node->binds_symbols) copies[&*node];
    if (!copies.contains(&*node)) continue;
    for (const Value& operand : node->inputs) copies[operand.node];
  }

  auto copy = std::make_unique<Graph>(evaluator_, inherited_, hints);
  for (const Node& node : nodes) {
    count_work(1 << 10);
    if (!copies.contains(&node)) continue;
    Node* twin = copies[&node] = &copy->nodes.emplace_back(node);
    twin->graph = copy.get();
    for (Value& operand : twin->inputs) operand.node = copies.at(operand.node);
  }
  for (const Input& one : inputs) copy->inputs.push_back({copies.at(one.node), one.pinned});
  copy->outputs = outputs;
  for (Value& output : copy->outputs) output.node = copies.at(output.node);

  copy->guards = guards;
  copy->assumptions = assumptions;
  copy->requirements = requirements;
  copy->guarded_ = guarded_;
  copy->early_symbols_ = early_symbols_;
  copy->symbol_count_ = symbol_count_;
  copy->unbound_from_ = unbound_from_;
  return copy;
}

Dim Graph::input_symbol(std::optional<int64_t> hint) {
  if (symbol_count_ != early_symbols_) fail(Code::kInternal, "an input's symbol follows a late one");
  if (hint) hints_.push_back(*hint);
  unbound_from_ = early_symbols_ = ++symbol_count_;
  return Dim::symbol(symbol_count_ - 1);
}

Dim Graph::late_symbol(bool may_be_negative) { return Dim::symbol(symbol_count_++, may_be_negative); }

Value Graph::input(Type type) {
  Node& node = append_node(std::make_shared<Primitive>(Kind::kInput), {std::move(type)});
  inputs.push_back({&node, {}});
  return node.value();
}

Value Graph::input_like(const Datum& argument) {
  Type type{Type::form_of(argument.kind), argument.tensor.dtype, {}};
  for (const int64_t size : argument.tensor.shape) type.shape.push_back(input_symbol(size));
  return input(std::move(type));
}

Value Graph::pinned_input(const Tensor& argument) {
  input(Type::tensor(argument.dtype, shape_of(argument.shape)));
  inputs.back().pinned = argument.clone();
  return constant(inputs.back().pinned);
}

Node& Graph::append_node(std::shared_ptr<const Primitive> primitive, std::vector<Type> types) {
  count_work(1 << 13);
  for (const Type& type : types) check_rank(type.shape);
  Node& node = *nodes.emplace(insert_before);
  node.graph = this;
  node.primitive = std::move(primitive);
  node.outputs = std::move(types);
  node.origin = origin;
  return node;
}

std::vector<Value> Graph::add(std::shared_ptr<const Primitive> primitive, std::vector<Value> operands,
                              std::vector<Type> types) {
  const Kind kind = primitive->kind;
  for (Value& operand : operands) {
    if (&operand.graph() != this) fail(Code::kInternal, "a value of another graph is used");
    if (operand.node->kind() == Kind::kIndex && kind != Kind::kMap && kind != Kind::kRows) operand = compact(operand);
  }
  for (const Type& type : types) require_sizes(*this, type.shape);
  Node& node = append_node(std::move(primitive), std::move(types));
  node.inputs = std::move(operands);
  if (is_host_step(kind)) node.binds_symbols = std::exchange(unbound_from_, symbol_count_) < symbol_count_;
  if (is_kernel(kind)) node.constant = fold(node);
  if (node.constant != nullptr && !is_expansion(*node.constant)) {
    node.primitive = std::make_shared<Primitive>(Kind::kConstant);
    node.inputs.clear();
  }
  std::vector<Value> results;
  results.reserve(node.outputs.size());
  for (int i = 0; i < std::ssize(node.outputs); ++i) results.push_back(node.value(i));
  return results;
}

Value Graph::constant(std::shared_ptr<const Constant> constant) {
  static const auto primitive = std::make_shared<const Primitive>(Kind::kConstant);
  Node& node = append_node(primitive, {Type::tensor(constant->dtype, shape_of(constant->shape))});
  node.constant = std::move(constant);
  return node.value();
}

Value Graph::constant(const Tensor& tensor) { return constant(Constant::of(tensor)); }

void Graph::guard(const Dim& condition) {
  if (guarded_.insert(condition).second) guards.push_back(condition);
}

void Graph::assume(const Dim& condition) {
  if (!is_guarded(condition)) assumptions.push_back(condition);
  guard(condition);
}

bool Graph::decide(const Dim& condition, std::optional<bool> usually) {
  if (condition.lower() > 0 || condition.upper() < 0) return true;
  if (condition == 0) return false;
  if (guarded_.contains(condition)) return true;
  const Dim opposite = is_equal(condition, 0);
  if (guarded_.contains(opposite)) return false;
  if (has_hints(condition)) usually = condition.evaluate(hints_) != 0;
  if (!usually || !is_early(condition)) throw Postponed{};
  assume(*usually ? condition : opposite);
  return *usually;
}

int64_t Graph::pin(const Dim& size) {
  if (size.is_constant()) return size.constant();
  if (!has_hints(size)) throw Postponed{};
  const int64_t value = size.evaluate(hints_);
  assume(is_equal(size, value));
  return value;
}

bool Graph::known_to_hold(const Dim& condition) {
  if (condition.lower() > 0) return true;
  if (!is_early(condition)) return guarded_.contains(condition);
  if (has_hints(condition) && condition.evaluate(hints_) == 0) return false;
  guard(condition);
  return true;
}

void Graph::require_late(const Dim& condition, std::string message) {
  if (is_early(condition)) raise_error(Code::kInvalidArgument, std::move(message));
  guarded_.insert(condition);
  requirements.push_back({condition, cat(origin, ": ", message)});
}

Dim Graph::same_size(const Dim& a, const Dim& b, const char* what) {
  if (a == b) return a;
  require(is_equal(a, b), what, " differ: ", a, " and ", b);
  return simpler(a, b);
}

Dim Graph::at_most(const Dim& a, const Dim& b) {
  const Dim condition = is_at_most(a, b);
  if (!is_early(condition)) return min_of(a, b);
  // Exporters write "to the end" as a huge number.
  const bool huge = a.is_constant() && a.constant() >= 1 << 20;
  return huge ? (decide(is_at_most(b, a), true) ? b : a) : decide(condition, true) ? a : b;
}

Dim Graph::shown(const Dim& size) const { return has_hints(size) ? size.evaluate(hints_) : size; }

Shape Graph::shown(const Shape& shape) const {
  Shape sizes;
  for (const Dim& size : shape) sizes.push_back(shown(size));
  return sizes;
}

}  // namespace omnifer
