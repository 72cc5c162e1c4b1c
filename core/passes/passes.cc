// The order of the passes.
#include "passes/passes.h"

#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

void tidy(Graph& graph) {
  forward_copies(graph);
  remove_dead_nodes(graph);
}

}  // namespace

void optimize(Graph& graph, const Options& options) {
  remove_dead_nodes(graph);
  if (options.fuse) {
    use_integer_products(graph);
    remove_dead_nodes(graph);
  }
  expand_sizes(graph);
  if (options.fuse) {
    merge_duplicates(graph);
    tidy(graph);
    fuse_attention(graph);
    tidy(graph);
    fuse_maps(graph);
    remove_dead_nodes(graph);
    fuse_epilogues(graph);
    remove_dead_nodes(graph);
    if (options.merge) merge_products(graph);
    tidy(graph);
  }
  if (options.narrow != DType::kUndefined) narrow_products(graph, options.narrow);
  if (options.widen) widen_halves(graph);
  if (options.fuse) {
    if (options.block_weights) keep_weights_in_blocks(graph);
    simplify_kernels(graph);
    forward_copies(graph);
  }
  remove_dead_nodes(graph);
}

}  // namespace omnifer::passes
