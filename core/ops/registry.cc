// Every family of operators, by domain. A new family is a declaration and a line here.
#include "ops/registry.h"

#include <map>
#include <utility>

#include "base/immortal.h"

namespace omnifer::ops {

// Tensors.

// Control flow, sequences and recurrent layers.

// Quantisation, text, random numbers and training.

// Classical machine learning and contrib operators.

namespace {

struct Registry {
  Registry() {
    // Tensors.

    // Control flow, sequences and recurrent layers.

    // Quantisation, text, random numbers and training.

    // Classical machine learning and contrib operators.
  }

  void add(std::string_view domain, const Table& family) {
    for (const Definition& definition : family) {
      if (!definitions.emplace(OperatorName{domain, definition.name}, definition).second) {
        fail(Code::kInternal, "operator ", definition.name, " is defined twice");
      }
    }
  }

  std::map<OperatorName, Definition> definitions;
};

}  // namespace

const Definition* find_operator(std::string_view domain, std::string_view name) {
  const auto& definitions = immortal<Registry>().definitions;
  const auto found = definitions.find({domain, name});
  return found == definitions.end() ? nullptr : &found->second;
}

std::vector<OperatorName> all_operators() {
  std::vector<OperatorName> names;
  for (const auto& entry : immortal<Registry>().definitions) names.push_back(entry.first);
  return names;
}

}  // namespace omnifer::ops
