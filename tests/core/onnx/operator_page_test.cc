// docs/operators.md ends with the registry's operators. With OMNIFER_UPDATE_DOCS=1 this test rewrites that part.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <map>

#include "base/platform.h"
#include "ops/registry.h"

namespace omnifer {
namespace {

constexpr const char* kPage = "docs/operators.md";
constexpr std::string_view kMarker = "<!-- The rest is generated from core/ops/registry.cc. -->\n";

std::string operator_tables() {
  std::map<std::string_view, std::map<char, std::vector<std::string>>> domains;
  for (const auto& [domain, name] : ops::all_operators()) domains[domain][name[0]].emplace_back(name);
  std::string text;
  for (const auto& [domain, letters] : domains) {
    text += cat("\n## ", domain.empty() ? "ai.onnx" : domain, "\n\n| | operators |\n| --- | --- |\n");
    for (const auto& [letter, names] : letters) text += cat("| ", letter, " | ", join(names, ", "), " |\n");
  }
  return text;
}

TEST(OperatorPage, ListsTheRegistry) {
  std::ifstream file(kPage);
  const std::string page(std::istreambuf_iterator<char>(file), {});
  const size_t marker = page.find(kMarker);
  ASSERT_NE(marker, std::string::npos);
  const std::string fresh = page.substr(0, marker + kMarker.size()) + operator_tables();
  if (!environment("OMNIFER_UPDATE_DOCS").empty()) {
    std::ofstream(kPage) << fresh;
  } else {
    EXPECT_EQ(page, fresh) << "Run: OMNIFER_UPDATE_DOCS=1 ./dev test cpp onnx";
  }
}

}  // namespace
}  // namespace omnifer
