// An ONNX model, read and checked, which needs its files no longer.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/subgraph.h"
#include "onnx/amendments.h"

namespace omnifer::onnx {

// What the model declares of an input or an output.
struct Port {
  struct Size {
    int64_t fixed = -1;
    std::string name;
  };

  std::string name;
  std::string type;                         // "tensor(float)"
  Datum::Kind kind = Datum::Kind::kTensor;  // of an optional: its content's
  DType dtype = DType::kUndefined;          // of the tensor, of a sequence's tensors or of a map's values
  std::optional<std::vector<Size>> shape;   // if the rank is declared
  bool required = true;                     // neither an optional nor backed by an initialiser
};

using ops::CustomOperator;

class Model {
 public:
  // Both fail on a model with unsupported operators, and list them all.
  static std::shared_ptr<const Model> open(const std::string& path, const Amendments& amendments);
  static std::shared_ptr<const Model> from_bytes(std::span<const std::byte> bytes, const Amendments& amendments);
  // JSON: "inputs" and "outputs" as [{"name", "type", "dtype", "shape", "required"}], "metadata", "opsets", "operators"
  // as {name: count}, "external_data" as {location: file, or null if it is missing}, "unsupported" as [name], "tensors"
  // as {name: its node} in the order of their making, and "sizes" as {name: the one value that a free size can have}.
  static std::string inspect(const std::string& path, Evaluator evaluator);
  // Of all but the elements of its large tensors, and the same on every platform.
  static uint64_t fingerprint(const std::string& path);
  static uint64_t fingerprint(std::span<const std::byte> bytes);

  virtual ~Model() = default;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::pair<std::string, std::string>> metadata;
  uint64_t hash = 0;          // of all but the elements of its large tensors
  bool is_classical = false;  // a pipeline of scikit-learn or the like, whose predictions must not depend on the device

  // Fails with "input "ids": expected int64[batch, sequence], got float32[1, 128]". Cheap when all is well.
  virtual void check_input(size_t index, const Datum& datum) const = 0;

  // Any value that the outermost graph names can be asked for. The numbers of those follow the numbers of `outputs`.
  virtual std::optional<int> find_inner(std::string_view name) const = 0;
  virtual const std::string& output_name(size_t number) const = 0;

  // From one checked argument for each input (none for one that is left out) to the outputs with these numbers. Lowered
  // for no arguments at all, it takes the declared types and leaves out what is not required; that throws Postponed if
  // the declarations do not tell enough.
  virtual std::shared_ptr<const Lowerable> graph_for(std::vector<int> wanted_outputs) const = 0;
  virtual std::span<const CustomOperator> custom_operators() const = 0;
};

}  // namespace omnifer::onnx
