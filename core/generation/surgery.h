// Changing a decoder, as it is opened, into one that does only the work that generating needs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "generation/facts.h"
#include "onnx/parsed.h"

namespace omnifer::generation {

// The output that renews an input such as "past_key_values.0.key", or "" if the input is no part of a cache.
std::string present_name(std::string_view input);

// Whether a part of the cache holds the keys or values of an encoder's output.
bool is_of_source(std::string_view name);

// Has attention with a sliding window keep all its keys, as other layers do, so that any start can be reused.
void keep_whole_windows(onnx::ParsedGraph& graph);

// Has the model compute its logits for the last position alone.
void keep_last_logits(onnx::ParsedGraph& graph);

// Has the model also give the kBestStretches of each row's logits that have the highest peaks, as the Logits take them,
// in its last two outputs: their numbers as int64[rows, kBestStretches], and float32[rows, kBestStretches,
// Logits::kStretch].
constexpr int64_t kBestStretches = 64;
void find_best_logits(onnx::ParsedGraph& graph);

// What `write_cache_in_place` puts before the names of the cache's inputs and outputs.
constexpr std::string_view kFixed = "fixed/";
// Large enough for the tiles of a GPU's attention.
constexpr int64_t kPageTokens = 128;
// The inputs that it adds: int64[batch, pages], the table of graph/pages.h; int64[batch], how many tokens each row
// holds; and int64[most of those, 0].
constexpr std::string_view kPages = "fixed:pages";
constexpr std::string_view kLengths = "fixed:lengths";
constexpr std::string_view kLongest = "fixed:longest";
// For a model with a `long_after`, the input int64[1 if the rows are longer than that and otherwise 0, 0], and a bool
// that says the same.
constexpr std::string_view kLong = "fixed:long";
constexpr std::string_view kIsLong = "fixed:is_long";

struct Surgery {
  bool in_place = false;
  // Rows of different lengths, padded on the right, give what each gives alone...
  bool batches = false;
  // ...but perhaps only while they are shorter than a sliding window.
  bool masks_by_column = false;
  // In a text of more tokens than this, all of them are turned by other angles, as in Phi's long contexts.
  std::optional<int64_t> long_after;
};

// Turns a cache that grows, [batch, heads, length, size], into a pool of pages. Each output then is its input
// with the new keys or values written after each row's own. If any part of the cache is of another kind, nothing is
// changed.
Surgery write_cache_in_place(onnx::ParsedGraph& graph, const Facts& facts);

}  // namespace omnifer::generation
