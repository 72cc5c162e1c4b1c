// A graph made ready to run on a device, at every size that its guards allow.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/binding.h"
#include "graph/subgraph.h"
#include "ops/custom.h"
#include "runtime/branches.h"
#include "runtime/device.h"
#include "runtime/plan.h"

namespace omnifer {

// Where a kernel finds an operand's buffer.
struct Location {
  enum class Home : uint8_t { kNowhere, kWeight, kArena, kSlot };

  Home home = Home::kNowhere;
  int number = 0;  // of the weight, the arena's buffer or the slot
  int offset = 0;  // which of the stage's sizes is the view's offset
};

// A whole value, as the host takes it.
struct Fetch {
  Value value;
  int slot = -1;     // if it is neither a constant nor sizes
  Tensor constant;   // if it is one
  int updates = -1;  // of an output: the input that it may be written over, if they have one type and shape
};

// Kernels that run with no word from the host, and then one step of the host. What outlives the kernels lies in a slot,
// which holds a Datum; everything else lies in the arena, which is therefore idle during the host's step.
struct Stage {
  struct KernelUse {
    const Node* node = nullptr;
    std::unique_ptr<Kernel> kernel;
    std::vector<Location> inputs;
    std::vector<Location> outputs;
  };
  struct Export {
    int slot = 0;
    const Type* type = nullptr;
  };

  std::vector<KernelUse> kernels;
  std::vector<Branching> branches;  // for each kernel, or none
  Shape sizes;                      // each expression that the kernels need, once
  std::unordered_map<Dim, int, DimHash> size_numbers;
  std::vector<ArenaBuffer> buffers;
  std::vector<int> imports;     // slots that the kernels read
  std::vector<Export> exports;  // and write
  mutable PlanCache plans;

  const Node* host = nullptr;                            // null in the last stage
  const ops::HostDefinition* host_definition = nullptr;  // these two for a host call
  std::unique_ptr<ops::HostKernel> host_kernel;
  std::vector<Fetch> host_inputs;
  int first_host_slot = 0;
  std::vector<const Graph::Requirement*> requirements;  // on the symbols that the host's step binds
  std::vector<int> dead;                                // slots that nothing later reads
};

class Program;

// The programs that one model or subgraph has become. Thread-safe.
struct Specializations {
  struct Entry {
    std::shared_ptr<const Program> program;
    Ints last_symbols;  // at which its guards are known to hold
    bool checked = false;
  };

  std::mutex mutex;
  std::list<Entry> entries;  // the last used first
  bool building = false;     // One run builds at a time, since the others may need no more than its program.
  std::condition_variable built;
};

// What the programs of a session share.
struct ProgramResources {
  Device& device;
  const KernelOptions& options;
  Weights& weights;
  ops::NodeStates& node_states;
  std::span<const ops::CustomOperator> custom_operators;
};

class Program {
 public:
  // `graph` has been through the passes.
  Program(std::unique_ptr<Graph> graph, const ProgramResources& resources);
  ~Program();

  // Of a subgraph that this program owns.
  Specializations& specializations_of(const Subgraph& callee) const;

  const std::unique_ptr<const Graph> graph;
  std::vector<Memory> weights;
  std::list<Stage> stages;
  const Subgraph* remainder = nullptr;  // if the graph has one, `outputs` are its arguments
  std::vector<Fetch> outputs;
  int slot_count = 0;  // the inputs have the first

 private:
  mutable std::mutex mutex_;
  mutable std::map<const Subgraph*, Specializations> callees_;
};

}  // namespace omnifer
