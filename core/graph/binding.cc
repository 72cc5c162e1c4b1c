// Whether a graph holds for the arguments of a run, and what its symbols then are.
#include "graph/binding.h"

#include <algorithm>
#include <cstring>

#include "base/string_store.h"

namespace omnifer {
namespace {

// Of dense host tensors of one type and shape.
bool same_elements(const Tensor& a, const Tensor& b) {
  if (!is_boxed(a.dtype)) return std::memcmp(a.data(), b.data(), a.bytes()) == 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    if (*a.data<Box>()[i].text != *b.data<Box>()[i].text) return false;
  }
  return true;
}

}  // namespace

bool bind_type(const Type& type, const Datum& datum, Ints& symbols) {
  if (type.form == Type::Form::kUnknown) return true;
  if (type.form != Type::form_of(datum.kind)) return false;
  if (!datum.is_tensor()) return true;
  const Ints& shape = datum.tensor.shape;
  if (type.dtype != datum.tensor.dtype || type.shape.size() != shape.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int symbol = type.shape[axis].as_symbol();
    if (symbol >= 0 && symbols[symbol] == kUnbound) symbols[symbol] = shape[axis];
    if ((symbol >= 0 ? symbols[symbol] : type.shape[axis].evaluate(symbols)) != shape[axis]) return false;
  }
  return true;
}

bool bind_inputs(const Graph& graph, std::span<const Datum> arguments, Ints& symbols) {
  if (arguments.size() != graph.inputs.size()) fail(Code::kInternal, "a graph is given too few or many arguments");
  symbols.resize(graph.inherited_symbols());
  symbols.resize(graph.symbol_count(), kUnbound);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Graph::Input& input = graph.inputs[i];
    if (!bind_type(input.node->outputs[0], arguments[i], symbols)) return false;
    if (input.pinned.dtype != DType::kUndefined && !same_elements(input.pinned, arguments[i].tensor)) return false;
  }
  return true;
}

bool guards_hold(const Graph& graph, Symbols symbols) {
  return std::ranges::all_of(graph.guards, [&](const Dim& guard) { return guard.evaluate(symbols) != 0; });
}

}  // namespace omnifer
