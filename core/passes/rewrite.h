// What the passes share. A pass changes a node in place and keeps the layout of its buffer, so its readers stay valid.
// To replace a node by something laid out otherwise, it makes the node a copy of that; `forward_copies` does the rest.
#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace omnifer::passes {

// The passes that need no pattern, in the order in which they first run. fusion.h has the others.
void absorb_padding(Graph& graph);
void fold_small_weights(Graph& graph);
void make_convolutions_plain(Graph& graph);
void expand_sizes(Graph& graph);
void merge_duplicates(Graph& graph);
void forward_copies(Graph& graph, bool widened_too);
void remove_dead_nodes(Graph& graph);
void share_repeated_heads(Graph& graph);
void join_halves(Graph& graph);
void fuse_maps(Graph& graph);
void repeat_cheap_maps(Graph& graph);
void fuse_epilogues(Graph& graph);
void fuse_statistics(Graph& graph, bool along_trailing_axes);
void lay_out_tables(Graph& graph);
void merge_products(Graph& graph);
void multiply_patches(Graph& graph);
void convolve_before_upsampling(Graph& graph);
void convolve_planes(Graph& graph);
void join_neighbouring_parts(Graph& graph);
void choose_among_columns(Graph& graph);
void keep_small_expansions(Graph& graph);
void narrow_products(Graph& graph, DType narrow);
void multiply_in_float8(Graph& graph);
void widen_halves(Graph& graph);
void allow_tf32(Graph& graph, bool classical);
void attend_to_pages(Graph& graph);
void give_seats(Graph& graph, bool few);
void write_planes(Graph& graph);
void simplify_kernels(Graph& graph);
void read_sizes_early(Graph& graph);

// Who reads each node: one entry for each operand, and null for each of the graph's outputs.
class Readers {
 public:
  explicit Readers(Graph& graph);
  const std::vector<Node*>& of(const Node* node) const;

 private:
  std::unordered_map<const Node*, std::vector<Node*>> readers_;
};

// While it lives, new nodes go before `node` and have its origin.
class InsertBefore {
 public:
  InsertBefore(Graph& graph, std::list<Node>::iterator node);
  InsertBefore(const InsertBefore&) = delete;
  InsertBefore& operator=(const InsertBefore&) = delete;
  ~InsertBefore();

 private:
  Graph& graph_;
};

bool is_map(const Node& node);      // with or without row functions
bool is_product(const Node& node);  // a matrix product or a convolution
bool is_copy(const Node& node);
// Whether a map reads each of the operand's elements more than twice, and its neighbours from places apart.
bool is_scattered_table(const Value& operand);
// `source` has as many elements as the node's output, which takes on its shape.
void become_copy(Node& node, const Value& source);
// The node's primitive with another expression.
void set_expr(Node& node, Expr expr);

}  // namespace omnifer::passes
