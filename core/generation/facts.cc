// Reading a folder's configuration.
#include "generation/facts.h"

#include <algorithm>
#include <map>

#include "generation/config.h"

namespace omnifer::generation {
namespace {

// The first of these members that is there.
std::optional<int64_t> size_in(const Config& config, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto size = config[name].integer();
    if (size && *size < 1) config[name].refuse("must be 1 or more, not ", *size);
    if (size) return size;
  }
  return std::nullopt;
}

Settings defaults_in(const Config& search) {
  Settings settings{.max_tokens = search["max_new_tokens"].integer(),
                    .repetition_penalty = search["repetition_penalty"].number()};
  // A folder that does not sample has filters that nobody chose, such as a top_k of 1.
  if (search["do_sample"].flag().value_or(false)) {
    settings.temperature = search["temperature"].number().value_or(1);
    settings.top_k = search["top_k"].integer();
    settings.top_p = search["top_p"].number();
    settings.min_p = search["min_p"].number();
  }
  if (const std::string fault = settings.fault(); !fault.empty()) search.refuse("is wrong: ", fault);
  return settings;
}

// Whisper's language, task and "no timestamps", and BART's first token. A place that is left open is a language's.
std::vector<Ints> openings_in(const Config& generation) {
  Ints languages;
  for (const auto& [name, token] : generation["lang_to_id"].members()) languages.push_back(token.integer().value_or(0));
  std::vector<Ints> openings;
  for (const Config& pair : generation["forced_decoder_ids"].items()) {
    const std::vector<Config> parts = pair.items();
    if (parts.size() != 2 || parts[0].integer() != std::ssize(openings) + 1)
      pair.refuse("must be pairs of a place and a token, from place 1 on");
    openings.push_back(parts[1] ? parts[1].integers() : languages);
  }
  if (openings.empty() && !languages.empty()) {
    openings = {languages, generation["task_to_id"]["transcribe"].integers()};
  }
  for (const char* name : {"forced_bos_token_id", "no_timestamps_token_id"}) {
    const Ints token = generation[name].integers();
    if (std::ranges::find(openings, token) == openings.end()) openings.push_back(token);
  }
  std::erase(openings, Ints());
  return openings;
}

// onnxruntime-genai's folders say nothing of how Whisper starts, but its tokenizer has the names of those tokens.
void read_whisper_start(const Layout& layout, Facts& facts) {
  const Config added = Config::read(layout.file("tokenizer.json"))["added_tokens"];
  std::map<std::string, int64_t> tokens;
  for (const Config& item : added.items())
    tokens[item["content"].text().value_or("")] = item["id"].integer().value_or(0);
  const auto token = [&](const char* name) {
    if (!tokens.contains(name))
      fail(Code::kNotFound, "Whisper needs the token ", name, " in ", quote(layout.file("tokenizer.json")));
    return tokens[name];
  };
  facts.decoder_start = token("<|startoftranscript|>");
  facts.openings = {{token("<|notimestamps|>")}};
  // The models for English alone have one token fewer, and were trained without a language and a task.
  constexpr int64_t kEnglishVocabulary = 51864;
  if (facts.vocabulary == kEnglishVocabulary) return;
  Ints languages;
  for (const auto& [name, id] : tokens) {
    if (id > *facts.decoder_start && id < token("<|translate|>")) languages.push_back(id);
  }
  facts.openings.insert(facts.openings.begin(), {languages, {token("<|transcribe|>")}});
  std::erase(facts.openings, Ints());
}

std::optional<int64_t> window_in(const Config& model) {
  std::optional<int64_t> least;
  for (const auto& [name, value] : model.members()) {
    const bool is_window = name.ends_with("window") || name.ends_with("window_size") ||
                           name == "attention_chunk_size" || name == "original_max_position_embeddings";
    const int64_t size = is_window && value.is_integer() ? *value.integer() : 0;
    if (size > 0) least = std::min(size, least.value_or(size));
  }
  return least;
}

}  // namespace

Facts Facts::read(const Layout& layout) {
  const Config whole = Config::read(layout.file("config.json"));
  const Config model = whole["text_config"].otherwise(whole);
  const Config generation = Config::read(layout.file("generation_config.json"));
  const Config genai_file = Config::read(layout.file("genai_config.json"));
  const Config genai = genai_file["model"];
  const auto token = [&](const char* name) {
    return genai[name].otherwise(generation[name]).otherwise(whole[name]).otherwise(model[name]);
  };
  const auto either = [](std::optional<int64_t> a, std::optional<int64_t> b) { return a ? a : b; };

  Facts facts;
  facts.defaults = defaults_in(genai_file["search"].otherwise(generation));
  facts.end_tokens = token("eos_token_id").integers();
  facts.first_token = token("bos_token_id").integer();
  facts.context =
      either(size_in(genai, {"context_length"}),
             size_in(model, {"max_target_positions", "max_position_embeddings", "n_positions", "max_seq_len"}));
  facts.vocabulary = either(size_in(genai, {"vocab_size"}), size_in(model, {"vocab_size"}));
  facts.cache_heads =
      either(size_in(genai["decoder"], {"num_key_value_heads"}), size_in(model, {"num_key_value_heads"}));
  facts.head_size = either(size_in(genai["decoder"], {"head_size"}), size_in(model, {"head_dim", "d_kv"}));
  facts.window = window_in(model);

  facts.has_encoder = whole["is_encoder_decoder"].flag().value_or(!layout.encoder.empty());
  if (facts.has_encoder) {
    facts.source_context = size_in(model, {"max_position_embeddings"});
    facts.decoder_start = either(token("decoder_start_token_id").integer(), facts.first_token);
    facts.openings = openings_in(generation.otherwise(whole));
    if (genai["type"].text() == "whisper" && facts.openings.empty()) read_whisper_start(layout, facts);
  }
  facts.suppressed = generation["suppress_tokens"].integers();
  for (const Config& word : generation["bad_words_ids"].items()) {
    if (const Ints tokens = word.integers(); tokens.size() == 1 && std::ranges::count(facts.end_tokens, tokens[0]) == 0)
      facts.suppressed.push_back(tokens[0]);
  }
  facts.suppressed_at_first = generation["begin_suppress_tokens"].integers();
  return facts;
}

}  // namespace omnifer::generation
