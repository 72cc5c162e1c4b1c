// Small integer tensors that carry their elements as expressions, for the builder.
#pragma once

#include <optional>

#include "graph/build.h"

namespace omnifer {

// The value with these elements in row-major order: a constant if they all are numbers.
Value sizes_value(Graph& graph, DType dtype, const Shape& shape, Shape elements);

// The elements of each operand, if all are known and not all of the operands are constants, which fold as numbers.
std::optional<std::vector<Shape>> symbolic_operands(const Values& operands);

// Whether it is a view of the index buffer that starts at 0 or more and never steps down.
bool is_ascending_index(const Value& x);

// One element of `apply`, `where` or `cast`, if an expression can say it.
std::optional<Dim> apply_to_sizes(Fn fn, DType result, const Shape& arguments);

}  // namespace omnifer
