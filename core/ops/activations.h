// Activation formulas that several families use. They compute in x's own type, so widen it first.
#pragma once

#include "graph/build.h"

namespace omnifer::ops {

Value gelu(const Value& x);
Value gelu_tanh(const Value& x);
Value softplus(const Value& x);

}  // namespace omnifer::ops
