// The primitive graph. Nodes make row-major buffers, and read strided views of them.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "graph/call.h"
#include "graph/constant.h"
#include "graph/dim.h"
#include "graph/primitives.h"

namespace omnifer {

class Graph;
struct Node;

struct Type {
  // kUnknown is anything at all, such as a tensor whose rank only a run tells. What needs to know more is postponed.
  enum class Form : uint8_t { kNone, kTensor, kSequence, kMap, kUnknown };

  Form form = Form::kUnknown;
  DType dtype = DType::kUndefined;  // these two for tensors only
  Shape shape;

  static Type tensor(DType dtype, Shape shape) { return {Form::kTensor, dtype, std::move(shape)}; }
  static Type of(Form form) { return {form, DType::kUndefined, {}}; }
  static Form form_of(Datum::Kind kind);

  friend bool operator==(const Type& a, const Type& b) = default;
};

// A view of one output of a node: its element at p lies at offset + p . strides in that buffer.
struct Value {
  Node* node = nullptr;  // null for an optional input that is left out
  int output = 0;
  Shape shape;
  Shape strides;
  Dim offset;

  explicit operator bool() const { return node != nullptr; }
  Graph& graph() const;
  const Type& buffer() const;
  DType dtype() const { return buffer().dtype; }
  bool is_tensor() const { return buffer().form == Type::Form::kTensor; }
  int rank() const { return static_cast<int>(shape.size()); }
  // A negative axis counts from the end. Fails if there is no such axis.
  const Dim& dim(int64_t axis) const;
  int axis(int64_t axis) const;
  // The constant under this view, or null.
  const Constant* constant() const;

  friend bool operator==(const Value& a, const Value& b) = default;
};

// Of the view, where `buffer` gives that of all its buffer.
Type type_of(const Value& value);

// Where a kernel's output lies, if it is not dense in a buffer of its own. Its rows, which run along its last axis, are
// then `pitch` apart. Views count from its first element.
struct Seat {
  int64_t pitch = 0;     // 0 if it has no seat
  Node* host = nullptr;  // the concat whose output it is a part of, if any
  int64_t column = 0;    // where it starts in the host's rows
  // In place of those, for the host's device: a buffer of its own, in which the last axis comes second.
  bool is_planar = false;
};

struct Node {
  Graph* graph = nullptr;
  std::shared_ptr<const Primitive> primitive;
  std::vector<Value> inputs;
  std::vector<Type> outputs;
  std::shared_ptr<const Constant>
      constant;        // of a kConstant, and of a kernel that would expand constants if it were folded
  std::string origin;  // for messages: node "/layer.0/Add" (Add)
  bool binds_symbols = false;
  Seat seat;  // only the last passes give one, and only for a device that `takes_seats`

  Kind kind() const { return primitive->kind; }
  Value value(int output = 0);  // the whole of an output
  // Those of an output as it lies in memory, and the elements that it spans.
  Shape strides_of(int output) const;
  Dim span_of(int output) const;
};

// Thrown while a graph is built, to say that the rest can be built only in a run, where more is known.
struct Postponed {
  int input = -1;  // the operator's input whose elements are needed, or -1 if sizes and types will do
};

class Graph {
 public:
  struct Input {
    Node* node = nullptr;
    Tensor pinned;  // if it has a type: the graph holds only for an argument with these elements
  };
  struct Requirement {
    Dim condition;
    std::string message;
  };

  // A subgraph inherits the symbols of the graph around it. `hints` are their values in the run at hand, if there is
  // one.
  explicit Graph(Evaluator evaluator, int inherited_symbols = 0, Symbols hints = {});
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // A copy with other hints, and without the nodes that nothing needs.
  std::unique_ptr<Graph> live_copy(Symbols hints) const;

  // ---- Inputs, which come first. A symbol in an input's shape that nothing has bound yet takes the argument's size.

  // A symbol for an input's size. Give `hint`, its value in the run at hand, for all such symbols or for none.
  Dim input_symbol(std::optional<int64_t> hint = std::nullopt);
  Value input(Type type);
  Value input_like(const Datum& argument);     // with a new symbol for each size
  Value pinned_input(const Tensor& argument);  // a constant; `argument` is on the host

  // ---- Nodes. build.h has the functions that operators use.

  // Appends a node, or inserts it where `insert_before` says. A kernel over constants becomes a constant, unless that
  // would expand a quantised or broadcast one. Returns the whole of each output.
  std::vector<Value> add(std::shared_ptr<const Primitive> primitive, std::vector<Value> inputs,
                         std::vector<Type> outputs);
  Value constant(std::shared_ptr<const Constant> constant);
  Value constant(const Tensor& tensor);
  // A symbol for a size that the next host step will bind.
  Dim late_symbol(bool may_be_negative = false);

  // ---- Questions about sizes. An answer that is not certain becomes a guard: a condition that is checked for each new
  // shape, and whose failure has the graph lowered again, with that run's sizes as hints. A question about a late
  // symbol throws Postponed, so an operator must not ask about one that it has made itself.

  // Whether the condition holds. With no hints the answer is `usually`; with neither, the question is postponed.
  bool decide(const Dim& condition, std::optional<bool> usually = std::nullopt);
  // The size as a number.
  int64_t pin(const Dim& size);
  // Fails the build, or else each run in which the condition does not hold. It never postpones. Sizes and shapes among
  // the parts of the message are shown with their hints.
  template <class... Parts>
  void require(const Dim& condition, const Parts&... parts) {
    if (!known_to_hold(condition)) require_late(condition, cat(shown(parts)...));
  }
  // Requires two sizes to be equal, and returns the simpler one.
  Dim same_size(const Dim& a, const Dim& b, const char* what);
  // min(a, b), where a is usually the smaller. It keeps expressions short where it can, and never postpones.
  Dim at_most(const Dim& a, const Dim& b);

  // Whether every run that comes this far has checked the condition.
  bool is_guarded(const Dim& condition) const { return guarded_.contains(condition); }

  Dim shown(const Dim& size) const;
  Shape shown(const Shape& shape) const;
  template <class T>
  const T& shown(const T& part) const {
    return part;
  }

  // ---- The whole.

  std::list<Node> nodes;  // in an order in which they can run
  std::vector<Input> inputs;
  std::vector<Value> outputs;  // each the whole of a buffer: see `whole`
  std::vector<Dim> guards;
  std::vector<Dim> assumptions;  // the guards that chose between valid graphs. A run that fails another is in error.
  std::vector<Requirement> requirements;  // on late symbols
  std::string origin;                     // given to new nodes
  std::list<Node>::iterator insert_before = nodes.end();

  Evaluator evaluator() const { return evaluator_; }
  int symbol_count() const { return symbol_count_; }
  int inherited_symbols() const { return inherited_; }
  Symbols hints() const { return hints_; }

 private:
  bool is_early(const Dim& size) const { return size.last_symbol() < early_symbols_; }
  bool has_hints(const Dim& size) const { return size.last_symbol() < static_cast<int>(hints_.size()); }
  bool known_to_hold(const Dim& condition);
  void require_late(const Dim& condition, std::string message);
  Node& append_node(std::shared_ptr<const Primitive> primitive, std::vector<Type> types);
  void guard(const Dim& condition);
  void assume(const Dim& condition);

  Evaluator evaluator_;
  Ints hints_;
  int inherited_;
  int early_symbols_;  // those known on entry
  int symbol_count_;
  int unbound_from_;  // the first late symbol that no node binds yet
  std::unordered_set<Dim, DimHash> guarded_;
};

// One line for each node, with each subgraph under its node. A view that is not all of a buffer reads
// "v1 as [shape] by [strides] from offset". What is still to be lowered shows as the model's operators.
std::string describe(const Graph& graph);

}  // namespace omnifer
