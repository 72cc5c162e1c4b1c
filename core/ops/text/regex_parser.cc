// Compiling a regular expression to a nondeterministic automaton.
#include <algorithm>

#include "base/error.h"
#include "ops/text/regex.h"
#include "ops/text/unicode.h"

namespace omnifer::ops {
namespace {

using Action = Regex::Action;
using Program = Regex::Program;
using Ranges = Regex::Ranges;
using namespace std::string_view_literals;

constexpr int kMostRepeats = 1000;
constexpr int kMostNesting = 100;
constexpr size_t kMostInstructions = 100000;
constexpr char32_t kLastCharacter = 0x10FFFF;

// Each class's ranges as pairs of characters, in order.
constexpr std::pair<std::u32string_view, std::string_view> kNamedClasses[] = {{U"alnum", "09AZaz"},
                                                                              {U"alpha", "AZaz"},
                                                                              {U"ascii", "\0\x7F"sv},
                                                                              {U"blank", "\t\t  "},
                                                                              {U"cntrl", "\0\x1F\x7F\x7F"sv},
                                                                              {U"digit", "09"},
                                                                              {U"graph", "!~"},
                                                                              {U"lower", "az"},
                                                                              {U"print", " ~"},
                                                                              {U"punct", "!/:@[`{~"},
                                                                              {U"space", "\t\r  "},
                                                                              {U"upper", "AZ"},
                                                                              {U"word", "09AZ__az"},
                                                                              {U"xdigit", "09AFaf"}};

void add_class(Ranges& ranges, std::string_view pairs, bool complement) {
  char32_t next = 0;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const auto first = static_cast<char32_t>(pairs[i]);
    if (!complement) ranges.emplace_back(first, pairs[i + 1]);
    if (complement && first > next) ranges.emplace_back(next, first - 1);
    next = pairs[i + 1] + 1;
  }
  if (complement) ranges.emplace_back(next, kLastCharacter);
}

int length_of(const Program& program) { return static_cast<int>(program.size()); }

class Parser {
 public:
  explicit Parser(std::string_view pattern) : pattern_(pattern), points_(decode_utf8(pattern)), rest_(points_) {}

  Program parse() {
    Program program = alternatives({}, 0);
    if (!rest_.empty()) refuse("a ) has no (");
    return program;
  }

 private:
  struct Flags {
    bool any_case = false;
    bool multiline = false;
    bool dot_takes_newline = false;
  };

  [[noreturn]] void refuse(const char* why, Code code = Code::kInvalidModel) const {
    fail(code, "in the regular expression ", quote(pattern_), ": ", why);
  }

  bool skip(std::u32string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) refuse("it ends too soon");
    const char32_t c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  // Up to `most` digits; -1 if there is none.
  int number(int base, int most) {
    int value = -1;
    for (; most > 0 && !rest_.empty(); --most, take()) {
      const size_t digit = U"0123456789abcdef"sv.substr(0, base).find(to_lower(rest_[0]));
      if (digit == std::u32string_view::npos) break;
      value = std::max(value, 0) * base + static_cast<int>(digit);
    }
    return value;
  }

  void append(Program& program, const Program& more) const {
    if (program.size() + more.size() > kMostInstructions) refuse("it is too large");
    program.insert(program.end(), more.begin(), more.end());
  }

  Program alternatives(Flags flags, int depth) {
    if (depth > kMostNesting) refuse("its groups are nested too deeply");
    Program program;
    std::vector<int> exits;
    for (;;) {
      const Program branch = sequence(flags, depth);
      const bool more = skip(U"|");
      if (more) program.push_back({Action::kFork, length_of(branch) + 2});
      append(program, branch);
      if (!more) break;
      exits.push_back(length_of(program));
      program.push_back({Action::kJump});
    }
    for (const int exit : exits) program[exit].jump = length_of(program) - exit;
    return program;
  }

  Program sequence(Flags& flags, int depth) {
    Program program;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      Program item;
      if (skip(U"\\Q")) {
        // A repetition after the quoted text is of its last character.
        while (!rest_.empty() && !skip(U"\\E")) append(program, std::exchange(item, literal(take(), flags)));
      } else {
        item = atom(flags, depth);
      }
      append(program, repeated(std::move(item)));
    }
    return program;
  }

  // The least and most repeats, where -1 is no limit. A brace that begins no count is an ordinary character.
  std::optional<std::pair<int, int>> repetition() {
    if (skip(U"*")) return std::pair(0, -1);
    if (skip(U"+")) return std::pair(1, -1);
    if (skip(U"?")) return std::pair(0, 1);
    const std::u32string_view start = rest_;
    const int least = skip(U"{") ? number(10, 8) : -1;
    const int most = least >= 0 && skip(U",") ? number(10, 8) : least;
    if (least < 0 || !skip(U"}")) {
      rest_ = start;
      return std::nullopt;
    }
    if (std::max(least, most) > kMostRepeats || (most >= 0 && most < least)) refuse("a repeat count is out of range");
    return std::pair(least, most);
  }

  Program repeated(Program item) {
    const auto counts = repetition();
    if (!counts) return item;
    skip(U"?");  // laziness does not change what matches
    const auto [least, most] = *counts;
    Program program;
    for (int i = 0; i < (most < 0 ? least + 1 : most); ++i) {
      if (i >= least) program.push_back({Action::kFork, length_of(item) + (most < 0 ? 2 : 1)});
      append(program, item);
    }
    if (most < 0) program.push_back({Action::kJump, -length_of(item) - 1});
    return program;
  }

  static Program literal(char32_t c, const Flags& flags) { return {{.ranges = {{c, c}}, .any_case = flags.any_case}}; }

  Program atom(Flags& flags, int depth) {
    if (repetition()) refuse("there is nothing to repeat");
    if (skip(U"(")) return group(flags, depth);
    if (skip(U"[")) return bracket(flags);
    if (skip(U"^")) return {{flags.multiline ? Action::kLineStart : Action::kTextStart}};
    if (skip(U"$")) return {{flags.multiline ? Action::kLineEnd : Action::kTextEnd}};
    if (skip(U"\\A")) return {{Action::kTextStart}};
    if (skip(U"\\z")) return {{Action::kTextEnd}};
    if (skip(U"\\b")) return {{Action::kWordEdge}};
    if (skip(U"\\B")) return {{Action::kNoWordEdge}};
    if (skip(U".")) return {{.ranges = flags.dot_takes_newline ? Ranges{} : Ranges{{'\n', '\n'}}, .negated = true}};
    Ranges ranges;
    return escaped_class(ranges) ? Program{{.ranges = ranges}} : literal(character(), flags);
  }

  Program group(Flags& outer, int depth) {
    Flags flags = outer;
    const bool looks_behind = rest_.starts_with(U"?<=") || rest_.starts_with(U"?<!");
    if (!looks_behind && (skip(U"?P<") || skip(U"?<"))) {
      while (!skip(U">")) take();
    } else if (skip(U"?")) {
      for (bool on = true; !skip(U":");) {
        switch (take()) {
          case '-': on = false; break;
          case 'i': flags.any_case = on; break;
          case 'm': flags.multiline = on; break;
          case 's': flags.dot_takes_newline = on; break;
          case 'U': break;
          case ')':
            if (repetition()) refuse("there is nothing to repeat");
            outer = flags;
            return {};
          default: refuse("RE2 has no such kind of group");
        }
      }
    }
    Program program = alternatives(flags, depth + 1);
    if (!skip(U")")) refuse("a ( has no )");
    return program;
  }

  Program bracket(const Flags& flags) {
    Regex::Instruction set = {.negated = skip(U"^"), .any_case = flags.any_case};
    do {
      if (named_class(set.ranges) || escaped_class(set.ranges)) continue;
      const char32_t first = character();
      const char32_t last = !rest_.starts_with(U"-]") && skip(U"-") ? character() : first;
      if (last < first) refuse("a range runs backwards");
      set.ranges.emplace_back(first, last);
    } while (!skip(U"]"));
    return {set};
  }

  bool named_class(Ranges& ranges) {
    if (rest_.find(U":]") == std::u32string_view::npos || !skip(U"[:")) return false;
    const bool complement = skip(U"^");
    for (const auto& [name, pairs] : kNamedClasses) {
      if (!skip(std::u32string(name) + U":]")) continue;
      add_class(ranges, pairs, complement);
      return true;
    }
    refuse("a character class has an unknown name");
  }

  bool escaped_class(Ranges& ranges) {
    if (rest_.size() < 2 || rest_[0] != '\\') return false;
    const char32_t letter = to_lower(rest_[1]);
    if (letter == 'p') refuse("Unicode classes (\\p and \\P) are not supported", Code::kUnsupported);
    if (letter != 'd' && letter != 's' && letter != 'w') return false;
    add_class(ranges, letter == 'd' ? "09" : letter == 's' ? "\t\n\f\r  " : "09AZ__az", letter != rest_[1]);
    rest_.remove_prefix(2);
    return true;
  }

  char32_t character() {
    if (!skip(U"\\")) return take();
    int code = -1;
    if (skip(U"x{")) {
      code = number(16, 6);
      if (!skip(U"}")) code = -1;
    } else if (skip(U"x")) {
      code = number(16, 2);
    } else if (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '7') {
      // A lone digit other than 0 would be a back-reference.
      const std::u32string_view start = rest_;
      code = number(8, 3);
      if (code != 0 && start.size() - rest_.size() == 1) code = -1;
    } else {
      const char32_t c = take();
      const size_t control = U"atnvfr"sv.find(c);
      if (control != std::u32string_view::npos) return U"\a\t\n\v\f\r"[control];
      if (c < 0x80 && to_lower(c) == to_upper(c) && c != '8' && c != '9') return c;
    }
    if (code < 0) refuse("RE2 has no such escape");
    return code;
  }

  std::string_view pattern_;
  std::u32string points_;
  std::u32string_view rest_;
};

}  // namespace

Regex::Regex(std::string_view pattern) : program_(Parser(pattern).parse()) {}

}  // namespace omnifer::ops
