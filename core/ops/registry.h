// The table of operators.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "graph/build.h"

namespace omnifer::ops {

class Op;

// An operator's meaning in every version. It returns its one output, or its outputs in order, with null for any that
// the node leaves out.
struct Definition {
  Definition(const char* op_name, Value (*lower)(Op&)) : name(op_name), lower_one(lower) {}
  Definition(const char* op_name, Values (*lower)(Op&)) : name(op_name), lower_many(lower) {}

  Values lower(Op& op) const { return lower_one != nullptr ? Values{lower_one(op)} : lower_many(op); }

  const char* name;
  Value (*lower_one)(Op&) = nullptr;
  Values (*lower_many)(Op&) = nullptr;
};

// Each family's file ends with a function that returns its table.
using Table = std::vector<Definition>;

// "" is the default domain. Null if there is no such operator.
const Definition* find_operator(std::string_view domain, std::string_view name);

// An attention operator whose past is a pool of pages, as in graph/pages.h. The table comes after all its own inputs.
// Null in a build without such operators.
const Definition* find_paged_form(std::string_view name);
constexpr int kTableInput = 32;

using OperatorName = std::pair<std::string_view, std::string_view>;  // the domain, then the name
// In alphabetical order.
std::vector<OperatorName> all_operators();

}  // namespace omnifer::ops
