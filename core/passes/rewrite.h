// What the passes share. A pass changes a node in place and keeps the layout of its buffer, so its readers stay valid.
// To replace a node by something laid out otherwise, it makes the node a copy of that; `forward_copies` does the rest.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace omnifer::passes {

// The passes, in the order in which they first run.
void use_integer_products(Graph& graph);
void expand_sizes(Graph& graph);
void merge_duplicates(Graph& graph);
void forward_copies(Graph& graph);
void remove_dead_nodes(Graph& graph);
void fuse_attention(Graph& graph);
void fuse_maps(Graph& graph);
void fuse_epilogues(Graph& graph);
void merge_products(Graph& graph);
void keep_weights_in_blocks(Graph& graph);
void narrow_products(Graph& graph, DType narrow);
void widen_halves(Graph& graph);
void simplify_kernels(Graph& graph);

// Who reads each node: one entry for each operand, and null for each of the graph's outputs.
class Readers {
 public:
  explicit Readers(Graph& graph);
  const std::vector<Node*>& of(const Node* node) { return readers_[node]; }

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

bool is_product(const Node& node);  // a matrix product or a convolution
bool is_copy(const Node& node);
// `source` has the shape of the node's output.
void become_copy(Node& node, const Value& source);
// The node's primitive with another expression.
void set_expr(Node& node, Expr expr);

// A map that has not been fused yet: one function, of inputs and literals.
class Elementary {
 public:
  // If `node` is that function.
  static std::optional<Elementary> match(const Node* node, Fn fn);
  // Null if that argument is a literal.
  const Value* input(int argument) const;
  std::optional<double> literal(int argument) const;

 private:
  explicit Elementary(const Node* node) : node_(node) {}
  const Instr& argument(int number) const;

  const Node* node_;
};

}  // namespace omnifer::passes
