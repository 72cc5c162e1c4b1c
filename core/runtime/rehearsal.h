// Finding the programs that runs of a model may need, by running it on shapes alone.
#pragma once

#include <set>
#include <string>

#include "onnx/model.h"
#include "runtime/engine.h"

namespace omnifer {

// Has a device prepare the nodes of each such program. It runs none of them.
class Rehearsal {
 public:
  Rehearsal(Device& device, SessionOptions options) : device_(device), options_(std::move(options)) {}

  // At many sizes, for all outputs together and for some alone.
  void cover(const onnx::Model& model);
  // What a real run of it has built, and all that may follow that.
  void cover(const onnx::Model& model, const Lowerable& source, Symbols inherited, std::span<const Datum> arguments);

  // Sentences on where a run may need a program that shapes do not foretell.
  const std::set<std::string>& gaps() const { return gaps_; }

 private:
  Device& device_;
  SessionOptions options_;
  std::set<std::string> gaps_;
};

}  // namespace omnifer
