// The three tree ensemble operators, read into one form.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/poll.h"
#include "ops/arguments.h"
#include "ops/ml/forest.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"
#include "ops/text/vocabulary.h"

namespace omnifer::ops {
namespace {

// The list `name`, or the tensor that may stand for it.
std::vector<double> reals(const Op& op, const std::string& name) {
  const std::optional<Tensor> list = find_list(op, {(name + "_as_tensor").c_str(), name.c_str()});
  return list ? list->to_doubles() : std::vector<double>{};
}

template <class T>
std::vector<T> of_length(std::vector<T> list, const std::string& name, size_t length) {
  if (list.size() != length) invalid("attribute ", quote(name), " must have ", length, " values, got ", list.size());
  return list;
}

Ints ints_of(const Op& op, const std::string& name, size_t length) {
  return of_length(op.get_ints(name), name, length);
}

int64_t numbered_choice(const Op& op, const char* name, int64_t otherwise, int64_t last) {
  const int64_t choice = op.get_int(name, otherwise);
  if (choice < 0 || choice > last) invalid("attribute ", quote(name), " must be from 0 to ", last, ", got ", choice);
  return choice;
}

// Nodes with their features and thresholds, and with the children as the model numbers them.
Forest read_nodes(const Op& op, const char* thresholds_name) {
  const Ints features = op.get_ints("nodes_featureids");
  const size_t count = features.size();
  const std::vector<double> thresholds = of_length(reals(op, thresholds_name), thresholds_name, count);
  const Ints if_true = ints_of(op, "nodes_truenodeids", count);
  const Ints if_false = ints_of(op, "nodes_falsenodeids", count);
  const char* missing_name = "nodes_missing_value_tracks_true";
  const Ints missing = op.get_ints(missing_name).empty() ? Ints(count) : ints_of(op, missing_name, count);
  op.ignore("nodes_hitrates", "nodes_hitrates_as_tensor");  // how often a node is visited: a hint for the layout
  Forest forest;
  for (size_t i = 0; i < count; ++i)
    forest.nodes.push_back({Test::kLeaf, features[i], thresholds[i], if_true[i], if_false[i], missing[i] != 0});
  return forest;
}

Test test_named(const std::string& name) {
  constexpr const char* kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"};
  const auto found = std::ranges::find(kNames, name);
  if (found == std::end(kNames) && name != "LEAF") invalid("a node has the unknown mode ", quote(name));
  return found == std::end(kNames) ? Test::kLeaf : static_cast<Test>(found - kNames);
}

// The classifier's and the regressor's form, whose weights' attributes begin with `prefix`. A tree's first node is its
// root.
Forest read_by_ids(const Op& op, const std::string& prefix) {
  Forest forest = read_nodes(op, "nodes_values");
  const size_t count = forest.nodes.size();
  const Ints trees = ints_of(op, "nodes_treeids", count);
  const Ints ids = ints_of(op, "nodes_nodeids", count);
  const std::vector<std::string> modes = of_length(op.get_strings("nodes_modes"), "nodes_modes", count);
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    count_work(256);
    if (!places.emplace(std::pair(trees[i], ids[i]), i).second) invalid("tree ", trees[i], " has two nodes ", ids[i]);
    if (seen.insert(trees[i]).second) forest.roots.push_back(static_cast<int64_t>(i));
  }
  const auto place_of = [&](int64_t tree, int64_t id) {
    count_work(256);
    const auto found = places.find({tree, id});
    if (found == places.end()) invalid("tree ", tree, " has no node ", id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    Forest::Node& node = forest.nodes[i];
    node.test = test_named(modes[i]);
    if (node.test == Test::kLeaf) continue;
    node.if_true = place_of(trees[i], node.if_true);
    node.if_false = place_of(trees[i], node.if_false);
  }
  const std::vector<double> weights = reals(op, prefix + "_weights");
  const Ints leaf_trees = ints_of(op, prefix + "_treeids", weights.size());
  const Ints leaves = ints_of(op, prefix + "_nodeids", weights.size());
  const Ints targets = ints_of(op, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.weights.push_back({place_of(leaf_trees[i], leaves[i]), targets[i], weights[i]});
  return forest;
}

Value plus_base(const Value& scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  return scores + broadcast_to(scores.graph().constant(Tensor::of_doubles(scores.dtype(), {std::ssize(base)}, base)),
                               scores.shape);
}

Value tree_ensemble_regressor(Op& op) {
  Forest forest = read_by_ids(op, "target");
  forest.targets = get_count(op, "n_targets", 1);
  const std::string_view how = get_choice(op, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  forest.aggregate = how == "SUM"       ? Aggregate::kSum
                     : how == "AVERAGE" ? Aggregate::kAverage
                     : how == "MIN"     ? Aggregate::kMin
                                        : Aggregate::kMax;
  const Value scores = plus_base(evaluate(forest, feature_rows(op)), reals(op, "base_values"));
  return transformed(cast(scores, DType::kFloat32), post_transform(op));
}

Values tree_ensemble_classifier(Op& op) {
  Forest forest = read_by_ids(op, "class");
  forest.targets = label_count(op);
  std::vector<double> base = reals(op, "base_values");
  const auto all_weights = [&](const auto& holds) { return std::ranges::all_of(forest.weights, holds); };
  const bool binary =
      forest.targets == 2 && all_weights([&](const Forest::Weight& w) { return w.target == forest.weights[0].target; });
  if (!binary) return classified(op, cast(plus_base(evaluate(forest, feature_rows(op)), base), DType::kFloat32));

  // Whichever class the weights name, the one score is the second class's: a probability, or else a margin.
  const Transform transform = post_transform(op);
  const bool probability =
      transform == Transform::kProbit ||
      (transform == Transform::kNone && all_weights([](const Forest::Weight& w) { return w.value >= 0; }));
  forest.targets = 1;
  for (Forest::Weight& weight : forest.weights) weight.target = 0;
  if (base.size() == 2) base.pop_back();
  const Value score = cast(plus_base(evaluate(forest, feature_rows(op)), base), DType::kFloat32);
  return classified(op, probability ? concat({1 - score, score}, 1) : both_classes(score));
}

// Here leaves are numbered apart from the other nodes, and follow them in the forest.
Value tree_ensemble(Op& op) {
  Forest forest = read_nodes(op, "nodes_splits");
  const size_t count = forest.nodes.size();
  const std::vector<double> modes = of_length(reals(op, "nodes_modes"), "nodes_modes", count);
  const Ints true_leaves = ints_of(op, "nodes_trueleafs", count);
  const Ints false_leaves = ints_of(op, "nodes_falseleafs", count);
  const std::vector<double> members = reals(op, "membership_values");  // each set ends with a NaN
  auto member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    Forest::Node& node = forest.nodes[i];
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(Test::kMember)))
      invalid("a node has the unknown mode ", modes[i]);
    node.test = static_cast<Test>(static_cast<int>(modes[i]));
    if (true_leaves[i] != 0) node.if_true = checked_add(node.if_true, std::ssize(modes));
    if (false_leaves[i] != 0) node.if_false = checked_add(node.if_false, std::ssize(modes));
    if (node.test != Test::kMember) continue;
    if (member == members.end()) invalid("membership_values has fewer sets than there are nodes that need one");
    while (member != members.end() && !std::isnan(*member++)) node.members.push_back(member[-1]);
  }
  const std::vector<double> weights = reals(op, "leaf_weights");
  const Ints targets = ints_of(op, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.weights.push_back({static_cast<int64_t>(count + i), targets[i], weights[i]});
  forest.nodes.resize(count + weights.size());
  forest.roots = op.get_ints("tree_roots");
  forest.targets = get_count(op, "n_targets", 1);
  forest.aggregate = static_cast<Aggregate>(numbered_choice(op, "aggregate_function", 1, 3));

  const DType dtype = float_input(op, 0).dtype();
  const Value scores = cast(evaluate(forest, feature_rows(op)), compute_type(dtype));
  return cast(transformed(scores, static_cast<Transform>(numbered_choice(op, "post_transform", 0, 4))), dtype);
}

}  // namespace

Table tree_operators() {
  return {
      {"TreeEnsemble", tree_ensemble},
      {"TreeEnsembleClassifier", tree_ensemble_classifier},
      {"TreeEnsembleRegressor", tree_ensemble_regressor},
  };
}

}  // namespace omnifer::ops
