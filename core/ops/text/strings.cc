// The operators on strings.
#include "ops/text/strings.h"

#include <algorithm>
#include <unordered_set>

#include "base/allowance.h"
#include "base/apart.h"
#include "base/string_store.h"
#include "ops/arguments.h"
#include "ops/host_kernel.h"
#include "ops/registry.h"
#include "ops/text/regex.h"
#include "ops/text/unicode.h"
#include "ops/text/vocabulary.h"
#include "ops/text/word_rows.h"

namespace omnifer::ops {
namespace {

// Beyond that of its characters.
constexpr int64_t kStringWork = 32;

// The element, with the work of going through it counted.
const std::string& counted_string(const Tensor& x, int64_t index) {
  const std::string& text = x.string_at(index);
  count_work(kStringWork + std::ssize(text));
  return text;
}

// A host call on the broadcast inputs, with one element for each of theirs.
Value for_each_string(const char* name, Values inputs, DType dtype, Fields attributes = {}) {
  Graph& graph = inputs[0].graph();
  const Shape shape = broadcast_shapes(graph, inputs.front().shape, inputs.back().shape);
  for (Value& input : inputs) input = broadcast_to(input, shape);
  return host_call(graph, name, inputs, {Type::tensor(dtype, shape)}, std::move(attributes))[0];
}

Data compare_each(const Fields& /*attributes*/, HostContext& /*context*/, Data inputs) {
  const Tensor y = Tensor::allocate(DType::kBool, inputs[0].tensor.shape);
  const auto* others = inputs[1].tensor.data<Box>();
  for (int64_t i = 0, count = y.count(); i < count; ++i)
    y.data<bool>()[i] = counted_string(inputs[0].tensor, i) == *others[i].text;
  return {y};
}

Data concat_each(const Fields& /*attributes*/, HostContext& /*context*/, Data inputs) {
  const Tensor y = Tensor::allocate(DType::kString, inputs[0].tensor.shape);
  for (int64_t i = 0, count = y.count(); i < count; ++i) {
    const std::string& left = counted_string(inputs[0].tensor, i);
    const std::string& right = counted_string(inputs[1].tensor, i);
    Allowance::spend_text(std::ssize(left) + std::ssize(right));
    std::string& both = *y.data<Box>()[i].text;
    both.reserve(left.size() + right.size());
    both.append(left).append(right);
  }
  return {y};
}

Value string_concat(Op& op) {
  return for_each_string("concat_strings", {string_input(op, 0), string_input(op, 1)}, DType::kString);
}

class MatchKernel final : public HostKernel {
 public:
  explicit MatchKernel(const HostSetup& setup) : regex_(field<std::string>(setup.attributes, "pattern")) {}

  Data run(HostContext& /*context*/, Data inputs) const override {
    const Tensor y = Tensor::allocate(DType::kBool, inputs[0].tensor.shape);
    for (int64_t i = 0, count = y.count(); i < count; ++i) {
      std::string text(expect_utf8(counted_string(inputs[0].tensor, i)));
      const double work = regex_.worst_work(text.size());
      auto matches = [regex = regex_, text = std::move(text)] { return regex.matches_whole(text); };
      y.set_int(i, run_apart_if_long(work, std::move(matches)) ? 1 : 0);
    }
    return {y};
  }

 private:
  Regex regex_;
};

Value regex_full_match(Op& op) {
  return for_each_string("match_strings", {string_input(op, 0)}, DType::kBool,
                         Fields().add("pattern", op.get_string("pattern")));
}

Data split_each(const Fields& attributes, HostContext& /*context*/, Data inputs) {
  const auto& delimiter = field<std::string>(attributes, "delimiter");
  const auto splits = field<int64_t>(attributes, "splits");
  const Tensor& texts = inputs[0].tensor;
  WordRows rows;
  Ints lengths;
  for (int64_t i = 0, count = texts.count(); i < count; ++i) {
    const std::string& text = counted_string(texts, i);
    Allowance::spend_text(std::ssize(text));
    rows.add_parts(text, delimiter, splits);
    lengths.push_back(rows.end_row());
  }
  return {rows.padded(texts.shape, ""), Tensor::of_ints(DType::kInt64, texts.shape, lengths)};
}

Values string_split(Op& op) {
  const Value x = string_input(op, 0);
  Fields attributes;
  attributes.add("delimiter", op.get_string("delimiter", ""))
      .add("splits", std::max<int64_t>(op.get_int("maxsplit", -1), -1));
  const Type parts = Type::tensor(DType::kString, x.shape + Shape{op.graph().late_symbol()});
  return host_call(op.graph(), "split_strings", {x}, {parts, Type::tensor(DType::kInt64, x.shape)},
                   std::move(attributes));
}

// A null `change` leaves the text as it is.
std::string recased(const std::string& text, std::string (*change)(std::string_view)) {
  return change == nullptr ? text : change(text);
}

class NormalizeKernel final : public HostKernel {
 public:
  explicit NormalizeKernel(const HostSetup& setup) {
    const auto& action = field<std::string>(setup.attributes, "action");
    const auto& stopwords = field<std::vector<std::string>>(setup.attributes, "stopwords");
    change_ = action == "LOWER" ? to_lower : action == "UPPER" ? to_upper : nullptr;
    compared_ = field<bool>(setup.attributes, "case_sensitive") || stopwords.empty() ? nullptr : to_lower;
    for (const std::string& word : stopwords) stopwords_.insert(recased(word, compared_));
  }

  Data run(HostContext& /*context*/, Data inputs) const override {
    const Tensor& words = inputs[0].tensor;
    Allowance::require_strings(words.count());
    std::vector<std::string> kept;
    kept.reserve(words.count());
    for (int64_t i = 0, count = words.count(); i < count; ++i) {
      const std::string& word = counted_string(words, i);
      Allowance::spend_text(std::ssize(word));
      std::string compared = recased(word, compared_);
      if (!stopwords_.contains(compared))
        kept.push_back(change_ == compared_ ? std::move(compared) : recased(word, change_));
    }
    if (kept.empty()) kept.emplace_back();
    Ints shape(words.rank(), 1);
    shape.back() = std::ssize(kept);
    return {Tensor::of_strings(std::move(shape), std::move(kept))};
  }

 private:
  std::string (*change_)(std::string_view);
  std::string (*compared_)(std::string_view);
  std::unordered_set<std::string> stopwords_;
};

Value string_normalizer(Op& op) {
  const Value x = expect_least_rank(string_input(op, 0), 1, "the input");
  Shape shape(x.rank() - 1, 1);
  op.graph().require(x.rank() == 1   ? 1
                     : x.rank() == 2 ? is_equal(x.dim(0), 1)
                                     : 0,
                     "the input must be [C] or [1, C], got ", x.shape);
  // Letters change case alike in every locale, but for the I of Turkish and Azerbaijani.
  const std::string locale = op.get_string("locale", "");
  const std::string language = locale.substr(0, locale.find_first_of("_-."));
  if (language == "tr" || language == "az") {
    fail(Code::kUnsupported, "attribute \"locale\" is not supported for ", quote(locale),
         ", which has its own rules of case");
  }
  Fields attributes;
  attributes.add("action", std::string(get_choice(op, "case_change_action", {"NONE", "LOWER", "UPPER"})));
  attributes.add("case_sensitive", op.get_flag("is_case_sensitive")).add("stopwords", op.get_strings("stopwords"));
  shape.push_back(op.graph().late_symbol());
  return host_call(op.graph(), "normalize_strings", {x}, {Type::tensor(DType::kString, shape)},
                   std::move(attributes))[0];
}

Data rank_each(const Fields& /*attributes*/, HostContext& /*context*/, Data inputs) {
  const Tensor& strings = inputs[0].tensor;
  // Each string is known by the place of the last that equals it, and only those are sorted.
  Ints keys(strings.count());
  Vocabulary(strings).find_each(strings, 0, keys);
  Ints order;
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    if (keys[i] == i) order.push_back(i);
  }
  std::ranges::sort(order, [&](int64_t a, int64_t b) { return counted_string(strings, a) < strings.string_at(b); });
  const Tensor ranks = Tensor::allocate(DType::kInt64, strings.shape);
  auto* rank = ranks.data<int64_t>();
  for (int64_t i = 0; i < std::ssize(order); ++i) rank[order[i]] = i;
  for (int64_t i = 0; i < std::ssize(keys); ++i) rank[i] = rank[keys[i]];
  return {ranks};
}

}  // namespace

Value equal_strings(const Value& a, const Value& b) {
  if (a.dtype() != b.dtype()) invalid("cannot compare ", a.dtype(), " with ", b.dtype());
  return for_each_string("equal_strings", {a, b}, DType::kBool);
}

Value string_ranks(const Value& x) { return for_each_string("rank_strings", {x}, DType::kInt64); }

Value string_input(Op& op, int index) {
  Value x = op.input(index);
  if (x.dtype() != DType::kString) invalid("input ", index, " must hold strings, got ", x.dtype());
  return x;
}

Table string_operators() {
  return {
      {"RegexFullMatch", regex_full_match},
      {"StringConcat", string_concat},
      {"StringNormalizer", string_normalizer},
      {"StringSplit", string_split},
  };
}

HostTable string_kernels() {
  constexpr const char* kReason = "works on strings";
  return {
      {"concat_strings", kReason, stateless<concat_each>},
      {"equal_strings", kReason, stateless<compare_each>},
      {"match_strings", kReason, prepared<MatchKernel>},
      {"normalize_strings", kReason, prepared<NormalizeKernel>},
      {"rank_strings", "compares strings", stateless<rank_each>},
      {"split_strings", kReason, stateless<split_each>},
  };
}

}  // namespace omnifer::ops
