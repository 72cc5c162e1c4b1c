// The order of the passes.
#include "passes/passes.h"

#include "base/poll.h"
#include "graph/verify.h"
#include "passes/attention_masks.h"
#include "passes/fusion.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

template <class Pass, class... Arguments>
void run(const char* name, const Pass& pass, Graph& graph, Arguments&... arguments) {
  pass(graph, arguments...);
  poll_interrupt();
  if (verification_enabled()) verify(graph, name);
}

void tidy(Graph& graph, bool widened_too = false) {
  run("forward_copies", forward_copies, graph, widened_too);
  run("remove_dead_nodes", remove_dead_nodes, graph);
}

}  // namespace

std::vector<NearMiss> optimize(Graph& graph, const Options& options) {
  std::vector<NearMiss> misses;
  const auto apply = [&](const Fusion& fusion) { run(fusion.name(), fuse, graph, fusion, misses); };
  run("remove_dead_nodes", remove_dead_nodes, graph);
  if (options.fuse) {
    run("absorb_padding", absorb_padding, graph);
    apply(integer_product_fusion());
    if (options.float8) apply(float8_product_fusion());
    run("fold_small_weights", fold_small_weights, graph);
    if (options.byte_inputs) apply(byte_depthwise_fusion());
    if (options.winograd) run("make_convolutions_plain", make_convolutions_plain, graph);
    run("remove_dead_nodes", remove_dead_nodes, graph);
  }
  run("expand_sizes", expand_sizes, graph);
  if (options.fuse) {
    run("merge_duplicates", merge_duplicates, graph);
    tidy(graph);
    apply(attention_fusion(!options.costly_steps || options.narrow != DType::kUndefined));
    run("merge_duplicates", merge_duplicates, graph);
    run("recover_attention_masks", recover_attention_masks, graph);
    tidy(graph);
    run("share_repeated_heads", share_repeated_heads, graph);
    if (options.costly_steps) run("join_halves", join_halves, graph);
    run("remove_dead_nodes", remove_dead_nodes, graph);
    run("fuse_maps", fuse_maps, graph);
    run("remove_dead_nodes", remove_dead_nodes, graph);
    if (options.costly_steps) {
      run("repeat_cheap_maps", repeat_cheap_maps, graph);
      run("remove_dead_nodes", remove_dead_nodes, graph);
      run("fuse_maps", fuse_maps, graph);
      run("remove_dead_nodes", remove_dead_nodes, graph);
    }
    run("fuse_epilogues", fuse_epilogues, graph);
    run("remove_dead_nodes", remove_dead_nodes, graph);
    run("fuse_statistics", fuse_statistics, graph, options.trailing_sweeps);
    run("remove_dead_nodes", remove_dead_nodes, graph);
    if (options.costly_steps) {
      run("lay_out_tables", lay_out_tables, graph);
      run("merge_duplicates", merge_duplicates, graph);
    }
    if (options.merge) run("merge_products", merge_products, graph);
    tidy(graph);
  }
  if (options.tf32) run("allow_tf32", allow_tf32, graph, options.classical);
  if (options.fuse && options.costly_steps) {
    run("multiply_patches", multiply_patches, graph);
    if (options.seats) {
      run("convolve_before_upsampling", convolve_before_upsampling, graph);
      run("convolve_planes", convolve_planes, graph);
      run("join_neighbouring_parts", join_neighbouring_parts, graph);
      run("choose_among_columns", choose_among_columns, graph);
    }
    run("keep_small_expansions", keep_small_expansions, graph);
    tidy(graph);
  }
  if (options.narrow != DType::kUndefined) run("narrow_products", narrow_products, graph, options.narrow);
  if (options.widen) run("widen_halves", widen_halves, graph);
  if (options.fuse) {
    if (options.narrow_to_float8) {
      tidy(graph);
      run("multiply_in_float8", multiply_in_float8, graph);
    }
    if (options.block_weights) apply(block_weight_fusion());
    run("attend_to_pages", attend_to_pages, graph);
    if (options.seats) {
      tidy(graph);
      run("give_seats", give_seats, graph, options.few_seats);
      if (options.few_seats) run("write_planes", write_planes, graph);
    }
    run("simplify_kernels", simplify_kernels, graph);
    tidy(graph, !options.widen);
    run("read_sizes_early", read_sizes_early, graph);
  }
  run("remove_dead_nodes", remove_dead_nodes, graph);
  return misses;
}

}  // namespace omnifer::passes
