// The rules that hold for every graph and node. Each primitive has the rest of its own, in its `verify`.
#include "graph/verify.h"

#include <algorithm>
#include <unordered_set>

#include "base/platform.h"
#include "base/poll.h"
#include "graph/binding.h"
#include "graph/subgraph.h"

namespace omnifer {
namespace {

bool holds_for(const Graph& graph, Symbols symbols) {
  const auto is_met = [&](const Graph::Requirement& one) { return one.condition.evaluate(symbols) != 0; };
  try {
    return guards_hold(graph, symbols) && std::ranges::all_of(graph.requirements, is_met);
  } catch (const Error&) {
    return false;  // A size overflows.
  }
}

// `given` has the first symbols' values. Empty if none of the guesses for the others holds.
Ints find_sample(const Graph& graph, Symbols given) {
  // An inherited symbol is under the outer graph's guards, so it cannot be guessed.
  if (std::ssize(given) < graph.inherited_symbols()) return {};
  constexpr int64_t kDistinct[] = {5, 7, 3, 11, 13};
  for (const int64_t guess : {0, 4, 32, 1}) {
    Ints symbols(given.begin(), given.end());
    while (std::ssize(symbols) < graph.symbol_count()) {
      symbols.push_back(guess != 0 ? guess : kDistinct[symbols.size() % std::size(kDistinct)]);
    }
    if (holds_for(graph, symbols)) return symbols;
  }
  return {};
}

// A view's numbers at the sample, as doubles so that nothing overflows.
struct Extent {
  double count = 1;
  double first = 0;  // the offsets of its lowest and its highest element
  double last = 0;
  bool row_major = true;
};

std::optional<Extent> extent_of(const NodeCheck& check, const Value& view) {
  const std::optional<int64_t> offset = check.value_of(view.offset);
  if (!offset) return std::nullopt;
  Extent extent{1, static_cast<double>(*offset), static_cast<double>(*offset), true};
  for (int axis = view.rank(); axis-- > 0;) {
    const std::optional<int64_t> size = check.value_of(view.shape[axis]);
    const std::optional<int64_t> stride = check.value_of(view.strides[axis]);
    if (!size || !stride) return std::nullopt;
    (*stride < 0 ? extent.first : extent.last) += static_cast<double>(*stride) * (static_cast<double>(*size) - 1);
    extent.row_major = extent.row_major && (*size == 1 || static_cast<double>(*stride) == extent.count);
    extent.count *= static_cast<double>(*size);
  }
  return extent;
}

std::optional<double> count_of(const NodeCheck& check, const Shape& shape) {
  double count = 1;
  for (const Dim& size : shape) {
    const std::optional<int64_t> value = check.value_of(size);
    if (!value) return std::nullopt;
    count *= static_cast<double>(*value);
  }
  return count < 0x1p52 ? std::optional(count) : std::nullopt;
}

class Verifier {
 public:
  Verifier(const Graph& graph, Symbols given) : graph_(graph), sample_(find_sample(graph, given)) {}

  void run() {
    size_t inputs = 0;
    for (const Node& node : graph_.nodes) {
      count_work(1 << 12);
      if (node.primitive == nullptr) fail(Code::kInternal, node.origin, ": a node has no primitive");
      const NodeCheck check(node, sample_);
      if (node.kind() == Kind::kInput) {
        check.expect(inputs < graph_.inputs.size() && graph_.inputs[inputs++].node == &node,
                     "it is not the next input");
      }
      verify_node(check);
      earlier_.insert(&node);
    }
    if (inputs != graph_.inputs.size()) fail(Code::kInternal, "an input has no node");
    for (const Value& output : graph_.outputs) {
      if (!earlier_.contains(output.node)) fail(Code::kInternal, "an output is not made by a node of the graph");
      verify_view(NodeCheck(*output.node, sample_), output, true);
    }
  }

 private:
  void verify_node(const NodeCheck& check) const {
    const Node& node = check.node;
    check.expect(node.graph == &graph_, "it belongs to another graph");
    for (const Type& type : node.outputs) {
      const bool is_tensor = type.form == Type::Form::kTensor;
      check.expect(is_tensor == (type.dtype != DType::kUndefined), "an output's form and type disagree");
      check.expect(is_tensor || !is_kernel(node.kind()), "a kernel's output is no tensor");
      verify_symbols(check, type.shape);
    }
    verify_symbols(check, node.primitive->symbolic_fields());
    for (const Value& input : node.inputs) {
      check.expect(earlier_.contains(input.node), "an input is not made by an earlier node of its graph");
      verify_view(check, input, is_host_step(node.kind()));
      check.expect(input.is_tensor() || !is_kernel(node.kind()), "a kernel's input is no tensor");
      check.expect(input.node->kind() != Kind::kIndex || node.kind() == Kind::kMap || node.kind() == Kind::kRows,
                   "only a map may read the index");
    }
    node.primitive->verify(check);
    for (const auto& [name, subgraph] : subgraphs_of(*node.primitive)) {
      if (subgraph->lowered == nullptr) continue;
      const size_t inherited = std::min<size_t>(sample_.size(), subgraph->inherited_symbols);
      try {
        Verifier(*subgraph->lowered, Symbols(sample_).first(inherited)).run();
      } catch (const Error& error) {
        fail(error.code(), node.origin, ": in its ", name, ": ", error.what());
      }
    }
  }

  void verify_symbols(const NodeCheck& check, const Shape& sizes) const {
    for (const Dim& size : sizes)
      check.expect(size.last_symbol() < graph_.symbol_count(), "a symbol is not the graph's");
  }

  void verify_view(const NodeCheck& check, const Value& view, bool must_be_whole) const {
    check.expect(view.output >= 0 && view.output < std::ssize(view.node->outputs),
                 "a view is of no output of its node");
    check.expect(view.shape.size() == view.strides.size(), "a view's shape and strides differ in rank");
    verify_symbols(check, view.shape);
    verify_symbols(check, view.strides);
    if (!view.is_tensor()) return;
    if (view.node->kind() == Kind::kIndex) return check.expect(!must_be_whole, "the host cannot take the index");
    const std::optional<Extent> extent = extent_of(check, view);
    const std::optional<double> stored =
        count_of(check, view.node->seat.pitch == 0 ? view.buffer().shape : Shape{view.node->span_of(0)});
    if (!extent || !stored || extent->count <= 0) return;
    check.expect(extent->first >= 0 && extent->last < *stored, "a view reaches outside its buffer");
    check.expect(!must_be_whole || (extent->row_major && extent->count == *stored),
                 "the host is given less than the whole of a buffer, or in another order");
  }

  const Graph& graph_;
  Ints sample_;
  std::unordered_set<const Node*> earlier_;
};

// The type that the instruction must have, given its arguments'. Undefined if those do not suit it.
DType result_type(const Instr& instr, DType a, DType b, DType c) {
  const auto only_if = [](bool suits, DType type) { return suits ? type : DType::kUndefined; };
  const bool alike = arity(instr.fn) == 1 || a == b;
  switch (family_of(instr.fn)) {
    case Family::kLeaf: return instr.type;
    case Family::kConversion: return instr.fn == Fn::kCast ? instr.type : only_if(a == DType::kFloat32, a);
    case Family::kRounding:
    case Family::kReal:
    case Family::kRow: return only_if(alike && is_float(a), a);
    case Family::kSign:
    case Family::kArithmetic: return only_if(alike && a != DType::kBool, a);
    case Family::kExtreme: return only_if(alike, a);
    case Family::kLogic: return only_if(alike && !is_float(a), a);
    case Family::kShift: return only_if(alike && is_integer(a), a);
    case Family::kComparison: return only_if(alike, DType::kBool);
    case Family::kSelection: return only_if(a == DType::kBool && b == c, b);
  }
  return DType::kUndefined;
}

}  // namespace

bool verification_enabled() {
  static const bool enabled = environment("OMNIFER_VERIFY") == "1";
  return enabled;
}

void verify(const Graph& graph, std::string_view after_what) {
  try {
    Verifier(graph, graph.hints()).run();
  } catch (const Error& error) {
    if (error.code() != Code::kInternal) throw;
    fail(Code::kInternal, "the graph is invalid after ", after_what, ": ", error.what());
  }
}

void NodeCheck::expect(bool holds, const char* otherwise) const {
  if (!holds) fail(Code::kInternal, node.origin, ": ", describe(*node.primitive), ": ", otherwise);
}

void NodeCheck::expect_counts(size_t inputs, size_t outputs) const {
  expect(node.inputs.size() == inputs, "it has the wrong number of inputs");
  expect(node.outputs.size() == outputs, "it has the wrong number of outputs");
}

void NodeCheck::expect_least_inputs(size_t inputs, size_t outputs) const {
  expect_counts(std::max(inputs, node.inputs.size()), outputs);
}

void NodeCheck::expect_same(const Dim& a, const Dim& b, const char* otherwise) const {
  if (a == b) return;
  const std::optional<int64_t> left = value_of(a);
  const std::optional<int64_t> right = value_of(b);
  if (left && right && *left != *right) expect(false, cat(otherwise, ": ", a, " and ", b).c_str());
}

void NodeCheck::expect_same(const Shape& a, const Shape& b, const char* otherwise) const {
  if (a.size() != b.size()) expect(false, cat(otherwise, ": ", a, " and ", b).c_str());
  for (size_t axis = 0; axis < a.size(); ++axis) expect_same(a[axis], b[axis], otherwise);
}

void NodeCheck::expect_same_compute_type(DType a, DType b) const {
  if (compute_type(a) != compute_type(b)) expect(false, cat("it mixes ", a, " with ", b).c_str());
}

void NodeCheck::expect_formula(size_t first_load, DType accumulator) const {
  const Expr& expr = node.primitive->expr;
  expect(!expr.empty(), "it has no expression");
  for (size_t i = first_load; i < node.inputs.size(); ++i) {
    expect_same(input(i).shape, output().shape, "an input of its expression has another shape than the output");
  }
  for (int at = 0; at < std::ssize(expr); ++at) {
    const Instr& instr = expr[at];
    DType types[3] = {};
    int given = 0;
    for (const int argument : {instr.a, instr.b, instr.c}) {
      expect(argument < at && (argument >= 0) == (given < arity(instr.fn)), "an instruction has the wrong arguments");
      types[given++] = argument >= 0 ? expr[argument].type : DType::kUndefined;
    }
    expect(instr.type != DType::kUndefined && instr.type == compute_type(instr.type) &&
               instr.type == result_type(instr, types[0], types[1], types[2]),
           "an instruction is ill typed");
    expect(!is_row_function(instr.fn) || node.kind() == Kind::kRows, "only a row map may look along a row");
    if (instr.fn == Fn::kAccumulator) expect(instr.type == accumulator, "it has no sum of that type");
    if (instr.fn != Fn::kLoad) continue;
    expect(std::cmp_greater_equal(instr.integer, first_load) && instr.integer < std::ssize(node.inputs),
           "it loads no input of its expression");
    expect_same_compute_type(instr.type, input(instr.integer).dtype());
  }
  expect_same_compute_type(expr.back().type, output().dtype);
}

std::optional<int64_t> NodeCheck::value_of(const Dim& size) const {
  if (size.last_symbol() >= std::ssize(sample_)) return std::nullopt;
  try {
    return size.evaluate(sample_);
  } catch (const Error&) {
    return std::nullopt;  // It overflows, which a run refuses.
  }
}

}  // namespace omnifer
