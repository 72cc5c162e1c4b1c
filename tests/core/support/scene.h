// A case of the differential harness: a small graph, and the data and sizes to run it with.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/build.h"
#include "support/fills.h"

namespace omnifer::test {

// Every kernel node that a case adds is run and checked, so a case names no outputs.
class Scene {
 public:
  struct Fault {
    const Node* input;
    int64_t index;
  };

  Scene();

  // A symbol that takes these values in turn, all with one prepared kernel. A shorter list starts over.
  Dim size(Ints values);
  Value input(DType dtype, const Shape& shape, Fill fill = ordinary());
  Value weight(DType dtype, const Ints& shape, const Fill& fill = ordinary());
  Value operand(bool constant, DType dtype, const Ints& shape, const Fill& fill = ordinary());
  // One more run has `index` in the middle of this input, and must fail. The next must succeed.
  void fails_with(const Value& indices, int64_t index) { faults.push_back({indices.node, index}); }

  std::vector<const Node*> kernel_nodes() const;
  size_t rounds() const;
  Ints symbols(size_t round) const;
  // The elements of a node that is not a kernel. Strings are arbitrary int64s, which is how kernels see them.
  Tensor contents(const Node& source, const Ints& symbols);

  Graph graph;
  std::vector<Fault> faults;
  // Nodes whose one reader may read their inputs in their place. Only that reader is judged.
  std::vector<const Node*> may_go_unstored;
  // How much the case's own arithmetic magnifies rounding errors, as subtracting a mean of 100 does.
  double conditioning = 1;

 private:
  std::vector<Ints> sizes_;
  std::vector<Fill> fills_;  // for each of the graph's inputs
  Random random_;
};

struct Case {
  std::string name;  // letters, digits and underscores
  std::function<void(Scene&)> build;
  bool needs_tensor_cores = false;  // on a GPU
};

using Cases = std::vector<Case>;

// Every element type; those in which expressions compute; and the floats that products and row maps are tuned for.
std::vector<DType> all_types();
std::vector<DType> compute_types();
std::vector<DType> common_floats();

}  // namespace omnifer::test
