// Running the primitives that own subgraphs.
#pragma once

#include "graph/control_flow.h"
#include "ops/host_kernel.h"
#include "runtime/circuit.h"

namespace omnifer {

// What steering needs of the run that it is in.
class SubgraphRunner : public ops::HostContext {
 public:
  // Arguments and results may lie on either side, and nothing waits for the device. A result that is a constant, a size
  // or an argument stays on the host if it was there. Results may share memory with arguments.
  virtual ops::Data call(const Subgraph& subgraph, ops::Data arguments) = 0;
  // Those of the graph that holds the node.
  virtual Symbols symbols() const = 0;

  // Whether the last call was only kernels, which the device can run again on other elements of the same arguments. For
  // that they must be dense and on the device, and they and the results must still be there.
  virtual bool can_repeat() const = 0;
  virtual void repeat(const Circuit& circuit, int64_t trips) = 0;
  virtual Place place() const = 0;
  // These are dense, and on the device.
  virtual Tensor allocate(DType dtype, Ints shape) = 0;
  virtual Tensor copy_to_device(const Tensor& tensor) = 0;
};

// Runs an If, a Loop, a ForEachRow, a ForEachItem or an Invoke. The inputs stay where they are.
ops::Data steer(const Node& node, SubgraphRunner& runner, ops::Data inputs);

// Why such a node runs on the host, for `placement`.
const char* steering_reason(Kind kind);

}  // namespace omnifer
