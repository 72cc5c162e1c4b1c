// Dropout, which does nothing unless a model asks for training mode.
#include "ops/arguments.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

double setting(Op& op, int index, double otherwise) {
  if (!op.has_input(index)) return otherwise;
  scalar_input(op, index);
  return op.constant(index).double_at(0);
}

Values dropout(Op& op) {
  const Value x = float_input(op, 0);
  if (setting(op, 2, 0) != 0 && setting(op, 1, 0.5) != 0) fail(Code::kUnsupported, "training mode is not supported");
  return {x, full(op.graph(), op.version() < 10 ? x.dtype() : DType::kBool, x.shape, 1)};
}

}  // namespace

Table dropout_operators() { return {{"Dropout", dropout}}; }

}  // namespace omnifer::ops
