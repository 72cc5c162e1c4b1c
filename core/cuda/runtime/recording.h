// A list of launches as CUDA graphs, built node by node and patched when their parameters change.
#pragma once

#include "cuda/runtime/launch.h"

namespace omnifer::cuda {

struct LaunchList {
  std::vector<const Launch*> launches;
  // For each, the earlier ones that it waits for. With none at all, each waits for the one before it.
  std::vector<std::vector<size_t>> waits;

  size_t size() const { return launches.size(); }
  const Launch* operator[](size_t i) const { return launches[i]; }
};

// `planned` has the launches of each step.
LaunchList list_of(std::span<const Step> steps, std::span<const Launches> planned);

// What cannot be patched: lists with the same outline can share a recording.
Ints outline_of(const LaunchList& launches);

inline double seconds_between(const Owned<CUevent>& start, const Owned<CUevent>& end) {
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, start.get(), end.get()), "cuEventElapsedTime");
  return milliseconds * 1e-3;
}

// The context is current while one is used.
class Recording {
 public:
  Recording(const LaunchList& launches, const Context& context);

  // Takes on the parameters and grids of a list with the same outline.
  void patch(const LaunchList& launches);
  // `launches` is the list that was recorded or patched last. After an error, `reached` is the first that did not
  // start.
  void start(const LaunchList& launches, CUstream stream, size_t* reached = nullptr) const;

 private:
  // A graph; or with none, the one launch at `first`, such as a library call that was not captured.
  struct Segment {
    size_t first = 0;
    Owned<CUgraph> graph;
    Owned<CUgraphExec> executable;
  };
  struct KernelNode {
    size_t launch = 0;
    size_t segment = 0;
    CUgraphNode node = nullptr;
    Grid grid;
    Ints parameters;
  };

  void add_graph(const LaunchList& launches, size_t first, size_t end);

  const Context& context_;
  std::vector<Segment> segments_;
  std::vector<KernelNode> nodes_;
};

}  // namespace omnifer::cuda
