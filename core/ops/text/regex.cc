// Matching a regular expression: all the automaton's threads advance together, a character at a time.
#include "ops/text/regex.h"

#include <algorithm>

#include "ops/text/unicode.h"

namespace omnifer::ops {
namespace {

using Action = Regex::Action;

bool accepts(const Regex::Instruction& instruction, char32_t c) {
  const auto listed = [&](char32_t x) {
    return std::ranges::any_of(instruction.ranges,
                               [x](const auto& range) { return range.first <= x && x <= range.second; });
  };
  return (listed(c) || (instruction.any_case && (listed(to_lower(c)) || listed(to_upper(c))))) != instruction.negated;
}

bool is_word(char32_t c) { return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

bool holds(Action action, std::u32string_view text, size_t at) {
  const char32_t before = at == 0 ? '\n' : text[at - 1];
  const char32_t after = at == text.size() ? '\n' : text[at];
  switch (action) {
    case Action::kTextStart: return at == 0;
    case Action::kTextEnd: return at == text.size();
    case Action::kLineStart: return before == '\n';
    case Action::kLineEnd: return after == '\n';
    default: return (is_word(before) != is_word(after)) == (action == Action::kWordEdge);
  }
}

}  // namespace

std::optional<size_t> Regex::longest_match(std::u32string_view text, size_t start) const {
  std::optional<size_t> end;
  std::vector<size_t> visited_at(program_.size(), SIZE_MAX);
  std::vector<int> now = {0};
  std::vector<int> next;
  for (size_t at = start; !now.empty(); ++at, now.swap(next)) {
    while (!now.empty()) {
      const int place = now.back();
      now.pop_back();
      if (place == std::ssize(program_)) {
        end = at;
        continue;
      }
      if (std::exchange(visited_at[place], at) == at) continue;
      const Instruction& instruction = program_[place];
      if (instruction.action == Action::kCharacter) {
        if (at < text.size() && accepts(instruction, text[at])) next.push_back(place + 1);
      } else if (instruction.action == Action::kFork || instruction.action == Action::kJump) {
        now.push_back(place + instruction.jump);
        if (instruction.action == Action::kFork) now.push_back(place + 1);
      } else if (holds(instruction.action, text, at)) {
        now.push_back(place + 1);
      }
    }
  }
  return end;
}

}  // namespace omnifer::ops
