// Regular expressions in RE2's syntax, matched in time linear in the text and with no recursion over it.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace omnifer::ops {

class Regex {
 public:
  // Fails on bad syntax, and on the Unicode classes \p and \P.
  explicit Regex(std::string_view pattern);

  // Where the longest match that begins at `start` ends.
  std::optional<size_t> longest_match(std::u32string_view text, size_t start) const;

  // The rest is for the compiler in regex_parser.cc.

  enum class Action : uint8_t {
    kCharacter,  // takes one that is in the ranges
    kFork,       // goes on both at the next instruction and at `jump`
    kJump,
    // These hold at some places, and take nothing.
    kTextStart,
    kTextEnd,
    kLineStart,
    kLineEnd,
    kWordEdge,
    kNoWordEdge,
  };
  using Ranges = std::vector<std::pair<char32_t, char32_t>>;  // both ends included
  struct Instruction {
    Action action = Action::kCharacter;
    int jump = 0;  // relative
    Ranges ranges;
    bool negated = false;
    bool any_case = false;
  };
  using Program = std::vector<Instruction>;  // running off its end is a match

 private:
  Program program_;
};

}  // namespace omnifer::ops
