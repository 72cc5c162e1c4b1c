// Lowering a model's nodes to primitives.
#pragma once

#include <memory>
#include <vector>

#include "graph/function.h"
#include "onnx/linked.h"

namespace omnifer::onnx {

// As Model::function describes. The model must have no unsupported operators.
std::shared_ptr<const Function> model_function(std::shared_ptr<const LinkedModel> model,
                                               const std::vector<int>& wanted_outputs);

}  // namespace omnifer::onnx
