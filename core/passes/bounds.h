// How large a network's numbers can get, whatever its inputs. Normalisations and saturating functions are what bound
// them.
#pragma once

#include <cmath>
#include <unordered_map>

#include "graph/graph.h"

namespace omnifer::passes {

struct Bound {
  double peak = HUGE_VAL;    // of an element's magnitude
  double length = HUGE_VAL;  // of a row along the last axis, as a vector
  bool is_tight = false;     // whether usual numbers come near the peak, and do not lie a hundred times lower
};

// It looks only at the nodes and weights that an answer rests on.
class Bounds {
 public:
  double peak_of(const Value& x) { return of(*x.node).peak; }
  // Of a constant matrix.
  double longest_column(const Value& weights);

 private:
  const Bound& of(const Node& node);
  Bound of_view(const Value& x);
  Bound of_formula(const Node& node);
  Bound find(const Node& node);

  std::unordered_map<const Node*, Bound> known_;
  std::vector<std::pair<Value, double>> columns_;
  int depth_ = 0;
};

}  // namespace omnifer::passes
