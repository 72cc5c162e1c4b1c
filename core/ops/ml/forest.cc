// The tree ensemble's kernel.
//
// A walk down one tree is a chain of dependent loads with unpredictable turns. So a row walks eight trees at once, with
// no branch: every ordering test is rewritten as `x <= threshold`, whose outcome picks the next node from a table, and
// a leaf leads to itself. Those eight trees then stay in cache for a block of rows. Threads take blocks, and a row's
// sum has one order however many there are.
#include "ops/ml/forest.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/arguments.h"
#include "ops/run_time.h"

namespace omnifer::ops {
namespace {

constexpr size_t kTreesAtOnce = 8;
constexpr int64_t kMostBlockRows = 256;
constexpr int64_t kLeastBlockWalks = 2048;  // what is worth handing to another thread

void check_place(int64_t place, size_t count, const char* what) {
  if (place < 0 || place >= static_cast<int64_t>(count))
    invalid(what, ' ', place, " is not among the ", count, " that there are");
}

// Taking away nodes that nothing leads to leaves some only if there is a cycle.
void check_links(const Forest& forest) {
  const size_t count = forest.nodes.size();
  if (count >= INT32_MAX || forest.weights.size() >= INT32_MAX) invalid("the trees have too many nodes");
  Ints parents(count);
  for (const Forest::Node& node : forest.nodes) {
    if (node.test == Test::kLeaf) continue;
    check_place(node.feature, INT32_MAX, "feature");
    for (const int64_t child : {node.if_true, node.if_false}) {
      check_place(child, count, "node");
      ++parents[child];
    }
  }
  Ints taken;
  for (size_t i = 0; i < count; ++i) {
    if (parents[i] == 0) taken.push_back(static_cast<int64_t>(i));
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const Forest::Node& node = forest.nodes[taken[i]];
    for (const int64_t child : {node.if_true, node.if_false}) {
      if (node.test != Test::kLeaf && --parents[child] == 0) taken.push_back(child);
    }
  }
  if (taken.size() != count) invalid("the trees have a cycle");
  for (const int64_t root : forest.roots) check_place(root, count, "node");
  for (const Forest::Weight& weight : forest.weights) {
    check_place(weight.leaf, count, "leaf");
    check_place(weight.target, forest.targets, "target");
  }
}

// The t for which `x <= t` is `x < limit`, or else `x <= limit`, for every x of the type. NaN if nothing passes.
template <class T>
T threshold_for(double limit, bool strict) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  const auto nearest = static_cast<T>(limit);
  if (strict ? nearest < limit : nearest <= limit) return nearest;
  return nearest == kLowest ? std::numeric_limits<T>::quiet_NaN() : std::nextafter(nearest, kLowest);
}

template <class T>
class Trees {
 public:
  explicit Trees(const Forest& forest)
      : targets_(forest.targets), aggregate_(forest.aggregate), tree_count_(std::ssize(forest.roots)) {
    for (const Forest::Node& node : forest.nodes) add(node);
    // One more leaf, without weights, fills the last group.
    roots_.assign(forest.roots.begin(), forest.roots.end());
    roots_.resize(round_up(tree_count_, kTreesAtOnce), static_cast<int32_t>(nodes_.size()));
    add({});
    if (!members_.empty()) members_.resize(nodes_.size());

    weights_ = forest.weights;
    std::ranges::stable_sort(weights_, {}, &Forest::Weight::leaf);
    first_weight_.resize(nodes_.size() + 1);
    for (const Forest::Weight& weight : weights_) ++first_weight_[weight.leaf + 1];
    for (size_t i = 1; i < first_weight_.size(); ++i) first_weight_[i] += first_weight_[i - 1];
  }

  int64_t features() const { return features_; }

  Tensor predict(Executor& executor, const Tensor& x) const {
    const int64_t rows = x.shape[0];
    Tensor scores = Tensor::allocate(DType::kFloat64, {rows, targets_});
    const int64_t worthwhile = ceil_div(kLeastBlockWalks, tree_count_ + 1);
    const int64_t block = std::max(std::min(rows / 32, kMostBlockRows), worthwhile);
    executor.parallel_for(ceil_div(rows, block), [&](int64_t index) {
      const int64_t first = index * block;
      const auto run = members_.empty() ? &Trees::predict_block<false> : &Trees::predict_block<true>;
      (this->*run)(x.data<T>() + first * x.shape[1], x.shape[1], std::min(block, rows - first),
                   scores.data<double>() + first * targets_);
    });
    return scores;
  }

 private:
  struct Node {
    T threshold;
    int32_t feature;
    int32_t next[3];  // if the test fails, if it passes, and for NaN
  };
  using Group = std::array<int32_t, kTreesAtOnce>;

  void add(const Forest::Node& node) {
    const Test test = node.test;
    const auto self = static_cast<int32_t>(nodes_.size());
    if (test == Test::kLeaf) return nodes_.push_back({0, 0, {self, self, self}});
    const auto yes = static_cast<int32_t>(node.if_true);
    const auto no = static_cast<int32_t>(node.if_false);
    const bool ordering = test <= Test::kGreater;
    const bool inverted = (test == Test::kAtLeast || test == Test::kGreater || test == Test::kNotEqual) &&
                          !(ordering && std::isnan(node.threshold));
    nodes_.push_back(
        {threshold_for<T>(node.threshold, test == Test::kLess || test == Test::kAtLeast),
         static_cast<int32_t>(node.feature),
         {inverted ? yes : no, inverted ? no : yes, node.missing_is_true || test == Test::kNotEqual ? yes : no}});
    features_ = std::max(features_, node.feature + 1);
    if (ordering) return;
    members_.resize(nodes_.size());
    std::vector<double>& members = members_.back() = test == Test::kMember ? node.members : std::vector{node.threshold};
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    nodes_.back().threshold = std::numeric_limits<T>::quiet_NaN();
  }

  template <bool kHasSets>
  void walk(Group& at, const T* row) const {
    const Node* nodes = nodes_.data();
    for (int32_t moved = 1; moved != 0;) {
      moved = 0;
#pragma GCC unroll 8
      for (size_t i = 0; i < kTreesAtOnce; ++i) {
        const Node& node = nodes[at[i]];
        const T x = row[node.feature];
        bool passes = x <= node.threshold;
        if (kHasSets && std::isnan(node.threshold))
          passes = !std::isnan(x) && std::ranges::binary_search(members_[at[i]], x);
        const int32_t next = node.next[static_cast<int>(passes) + 2 * static_cast<int>(std::isnan(x))];
        moved |= next ^ at[i];
        at[i] = next;
      }
    }
  }

  template <bool kHasSets>
  void predict_block(const T* x, int64_t width, int64_t rows, double* scores) const {
    const bool adds = aggregate_ <= Aggregate::kSum;
    std::fill_n(scores, rows * targets_, adds ? 0 : NAN);
    for (size_t tree = 0; tree < roots_.size(); tree += kTreesAtOnce) {
      for (int64_t row = 0; row < rows; ++row) {
        Group at;
        std::copy_n(&roots_[tree], kTreesAtOnce, at.begin());
        walk<kHasSets>(at, x + row * width);
        for (const int32_t leaf : at) {
          for (int32_t i = first_weight_[leaf]; i < first_weight_[leaf + 1]; ++i) {
            double& score = scores[row * targets_ + weights_[i].target];
            const double value = weights_[i].value;
            score = adds                            ? score + value
                    : aggregate_ == Aggregate::kMin ? std::fmin(score, value)
                                                    : std::fmax(score, value);
          }
        }
      }
    }
    for (double* score = scores; score < scores + rows * targets_; ++score) {
      if (aggregate_ == Aggregate::kAverage && tree_count_ > 0) *score /= static_cast<double>(tree_count_);
      if (!adds && std::isnan(*score)) *score = 0;
    }
  }

  int64_t targets_;
  Aggregate aggregate_;
  int64_t tree_count_;
  int64_t features_ = 1;  // a leaf reads the first
  std::vector<Node> nodes_;
  std::vector<int32_t> roots_;
  std::vector<std::vector<double>> members_;  // by node, if any node tests for equality. Its threshold is then NaN.
  std::vector<Forest::Weight> weights_;
  std::vector<int32_t> first_weight_;  // by node
};

template <class T>
Value evaluate_as(const Forest& forest, const Value& x) {
  const auto trees = std::make_shared<const Trees<T>>(forest);
  x.graph().require(is_at_most(trees->features(), x.dim(1)), "the trees read ", trees->features(),
                    " features, but the input has ", x.dim(1));
  auto body = [trees](Executor& executor, const Data& inputs) {
    return Data{trees->predict(executor, inputs[0].tensor)};
  };
  return host_call(x.graph(), "walks decision trees", {x}, {Type::tensor(DType::kFloat64, {x.dim(0), forest.targets})},
                   body)[0];
}

}  // namespace

Value evaluate(const Forest& forest, const Value& x) {
  check_links(forest);
  return x.dtype() == DType::kFloat64 ? evaluate_as<double>(forest, x)
                                      : evaluate_as<float>(forest, cast(x, DType::kFloat32));
}

}  // namespace omnifer::ops
