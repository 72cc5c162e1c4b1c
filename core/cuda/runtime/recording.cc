// A list of launches as CUDA graphs.
#include "cuda/runtime/recording.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace omnifer::cuda {
namespace {

// CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC: the next kernel may start once every block of this one has said so.
constexpr CUgraphEdgeData kEarlyStart{1, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};

bool fits_a_graph(const Launch& launch) { return !launch.library || launch.captured != nullptr; }

CUDA_KERNEL_NODE_PARAMS node_of(const Launch& launch, void*& argument) {
  argument = const_cast<int64_t*>(launch.parameters.data());
  return {.func = launch.function,
          .gridDimX = static_cast<unsigned>(launch.grid.blocks),
          .gridDimY = static_cast<unsigned>(launch.grid.blocks_y),
          .gridDimZ = 1,
          .blockDimX = static_cast<unsigned>(launch.grid.threads),
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = static_cast<unsigned>(launch.grid.shared_bytes),
          .kernelParams = &argument};
}

// Steps share their scratch memory, so those that use it stay in order.
std::vector<std::vector<size_t>> waits_of(std::span<const Step> steps, std::span<const Launches> planned) {
  std::vector<std::vector<size_t>> waits;
  std::vector<std::vector<size_t>> ends;  // for each step, the launches after which it and all that it follows are done
  std::vector<size_t> scratch_ends;
  for (const Launches& step : planned) {
    std::vector<size_t> last = step.scratch.empty() ? std::vector<size_t>() : scratch_ends;
    for (uint64_t rest = steps[ends.size()].follows; rest != 0; rest &= rest - 1) {
      const size_t back = std::countr_zero(rest) + 1;
      if (back > ends.size()) break;
      last.insert(last.end(), ends[ends.size() - back].begin(), ends[ends.size() - back].end());
    }
    std::ranges::sort(last);
    last.erase(std::unique(last.begin(), last.end()), last.end());
    for (size_t i = 0; i < step.list.size(); ++i) waits.push_back(std::exchange(last, {waits.size()}));
    if (!step.scratch.empty()) scratch_ends = last;
    ends.push_back(std::move(last));
  }
  return waits;
}

}  // namespace

LaunchList list_of(std::span<const Step> steps, std::span<const Launches> planned) {
  LaunchList list;
  for (const Launches& launches : planned) {
    for (const Launch& launch : launches.list) list.launches.push_back(&launch);
  }
  if (std::ranges::any_of(steps, [](const Step& step) { return step.follows != 1; }))
    list.waits = waits_of(steps, planned);
  return list;
}

Ints outline_of(const LaunchList& launches) {
  Ints outline;
  outline.reserve(2 * launches.size());
  for (const Launch* launch : launches.launches) {
    outline.push_back(word_of(launch->function));
    outline.push_back(launch->library ? static_cast<int64_t>(launch->capture_id) : launch->grid.cluster);
  }
  for (const std::vector<size_t>& waits : launches.waits) {
    outline.push_back(-1);
    outline.insert(outline.end(), waits.begin(), waits.end());
  }
  return outline;
}

Recording::Recording(const LaunchList& launches, const Context& context) : context_(context) {
  for (size_t first = 0; first < launches.size();) {
    size_t end = first + 1;
    while (fits_a_graph(*launches[first]) && end < launches.size() && fits_a_graph(*launches[end])) ++end;
    segments_.push_back({first});
    if (end - first > 1 || launches[first]->captured != nullptr) add_graph(launches, first, end);
    first = end;
  }
}

void Recording::add_graph(const LaunchList& launches, size_t first, size_t end) {
  const Driver& cu = driver();
  Segment& segment = segments_.back();
  CUgraph graph = nullptr;
  check(cu.cuGraphCreate(&graph, 0), "cuGraphCreate");
  segment.graph.reset(graph);
  const bool can_overlap = context_.target.capability >= 90 && cu.cuGraphAddDependencies_v2 != nullptr;
  std::vector<CUgraphNode> made;
  for (size_t i = first; i < end; ++i) {
    const Launch& launch = *launches[i];
    std::vector<CUgraphNode> after;
    bool overlaps = can_overlap && !launch.library;
    for (const size_t earlier : launches.waits.empty() ? std::vector{i - 1} : launches.waits[i]) {
      if (i == first || earlier < first) continue;  // The stream orders the segments.
      after.push_back(made[earlier - first]);
      overlaps = overlaps && !launches[earlier]->library;
    }
    const size_t waits = overlaps ? 0 : after.size();
    CUgraphNode node = nullptr;
    if (launch.library) {
      check(cu.cuGraphAddChildGraphNode(&node, graph, after.data(), waits, launch.captured.get()),
            "cuGraphAddChildGraphNode");
    } else {
      void* argument = nullptr;
      const CUDA_KERNEL_NODE_PARAMS kernel = node_of(launch, argument);
      check(cu.cuGraphAddKernelNode(&node, graph, after.data(), waits, &kernel), "cuGraphAddKernelNode");
      if (launch.grid.cluster > 1) {
        const CUlaunchAttributeValue cluster{static_cast<unsigned>(launch.grid.cluster), 1, 1};
        check(cu.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster),
              "cuGraphKernelNodeSetAttribute");
      }
      for (size_t k = 0; overlaps && k < after.size(); ++k) {
        check(cu.cuGraphAddDependencies_v2(graph, &after[k], &node, &kEarlyStart, 1), "cuGraphAddDependencies");
      }
      nodes_.push_back({i, segments_.size() - 1, node, launch.grid, launch.parameters});
    }
    made.push_back(node);
  }
  CUgraphExec executable = nullptr;
  check(cu.cuGraphInstantiateWithFlags(&executable, graph, 0), "cuGraphInstantiate");
  segment.executable.reset(executable);
}

void Recording::patch(const LaunchList& launches) {
  for (KernelNode& node : nodes_) {
    const Launch& launch = *launches[node.launch];
    if (launch.grid == node.grid && launch.parameters == node.parameters) continue;
    void* argument = nullptr;
    const CUDA_KERNEL_NODE_PARAMS kernel = node_of(launch, argument);
    check(driver().cuGraphExecKernelNodeSetParams(segments_[node.segment].executable.get(), node.node, &kernel),
          "cuGraphExecKernelNodeSetParams");
    node.grid = launch.grid;
    node.parameters = launch.parameters;
  }
}

void Recording::start(const LaunchList& launches, CUstream stream, size_t* reached) const {
  for (const Segment& segment : segments_) {
    if (reached != nullptr) *reached = segment.first;
    if (segment.executable != nullptr) {
      check(driver().cuGraphLaunch(segment.executable.get(), stream), "launching a CUDA graph");
    } else {
      launches[segment.first]->start(stream, context_);
    }
  }
}

}  // namespace omnifer::cuda
