// A fusion is one pattern and one rewrite. Each has a file of its own, and a line in passes.cc.
#pragma once

#include <vector>

#include "passes/match.h"
#include "passes/passes.h"

namespace omnifer::passes {

class Fusion {
 public:
  virtual ~Fusion() = default;

  // What it makes, in a user's words: "attention".
  virtual const char* name() const = 0;
  // It is tried on the result of each map and each product.
  virtual const Pattern& pattern() const = 0;
  // Changes the node that matched, as rewrite.h describes; new nodes go before it. If it finds that it cannot after
  // all, it leaves the node alone and calls `match.miss`.
  virtual void rewrite(Node& node, Match& match) const = 0;
};

// A condition for a product that is a whole pattern.
inline bool has_no_epilogue(const Site& product, const Match& /*match*/) { return is_identity(*product.expr); }

// Rewrites every match, and adds the near misses to `misses`.
void fuse(Graph& graph, const Fusion& fusion, std::vector<NearMiss>& misses);

// A GPU's shared memory holds too few float32 queries of over 256 numbers to keep its tensor cores busy.
const Fusion& attention_fusion(bool of_any_width);
const Fusion& integer_product_fusion();
const Fusion& byte_depthwise_fusion();
const Fusion& float8_product_fusion();
const Fusion& block_weight_fusion();

}  // namespace omnifer::passes
