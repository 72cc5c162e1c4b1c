// A first pass over a model's protobuf encoding, which steps over its weights.
#pragma once

#include <string>
#include <vector>

#include "onnx/source.h"

namespace omnifer::onnx {

// The elements of a large TensorProto, which were left in the file.
struct Omission {
  Extent message;  // the whole TensorProto
  // If all elements are in one length-delimited field: its number and its contents.
  int field = 0;
  Extent contents;
};

struct Skimmed {
  // A ModelProto without annotations and without the elements of large tensors. Such a tensor has a `segment` whose
  // `begin` is -1 minus its number in `omissions`.
  std::string model;
  std::vector<Omission> omissions;
};

// An error's message is the rest of a sentence whose subject is the file.
Skimmed skim(const std::shared_ptr<const Source>& source);

}  // namespace omnifer::onnx
