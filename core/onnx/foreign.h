// Telling a user what a file is, when it is not an ONNX model.
#pragma once

#include <string>

#include "onnx/source.h"

namespace omnifer::onnx {

// The rest of a sentence whose subject is the file, such as "is a GGUF file, not an ONNX model", or "" if its first
// bytes show no known format.
std::string foreign_format(const Source& source);

}  // namespace omnifer::onnx
