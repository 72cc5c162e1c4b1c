// Opening a language model, and turning an order into a sequence.
#include "generation/generator.h"

#include "base/json.h"
#include "generation/config.h"

namespace omnifer::generation {
namespace {

constexpr int64_t kUsualBatch = 16;
// No tokenizer makes fewer tokens of a text than one for so many bytes, so a longer text is refused unread.
constexpr int64_t kMostBytesPerToken = 128;

void check(const Order& order, bool takes_features) {
  const auto refuse = [](const auto&... parts) { fail(Code::kInvalidArgument, parts...); };
  if (const std::string fault = order.settings.fault(); !fault.empty()) refuse(fault);
  if (order.json_schema && order.regex) refuse("give a JSON schema or a regular expression, not both");
  if (std::ranges::count(order.stops, "") > 0) refuse("a stop string cannot be empty");
  for (const auto& [name, value] : order.template_variables)
    check_json(value, cat("the template's variable ", quote(name)));
  const int prompts = int{order.is_chat()} + int{order.prompt.has_value()} + int{order.tokens.has_value()};
  const bool has_features = order.features.memory != nullptr;
  if (prompts > 1) refuse("give messages, a prompt or tokens, but only one of them");
  if (has_features != takes_features)
    refuse(takes_features ? "this model starts from features, such as a spectrogram" : "this model takes no features");
  if (prompts == 0 && !has_features) refuse("there is nothing to answer: give messages, a prompt or tokens");
}

void check_length(int64_t length, std::optional<int64_t> most, int64_t context) {
  if (most && length > *most) {
    fail(Code::kInvalidArgument, "the prompt has ", length, " tokens, and the model's context of ", context,
         " has room for ", std::max<int64_t>(*most, 0), ". Shorten it");
  }
}

bool is_whole(const Layout& layout, const Facts& facts) { return !facts.has_encoder && layout.later_decoder.empty(); }

}  // namespace

std::vector<std::shared_ptr<const onnx::Model>> open_networks(const Layout& layout,
                                                              const onnx::Amendments& amendments) {
  const Facts facts = Facts::read(layout);
  Surgery surgery;
  Batching batching{};
  std::vector models = {
      onnx::Model::open(layout.decoder, for_decoder(amendments, facts, is_whole(layout, facts), surgery, batching))};
  if (!layout.later_decoder.empty())
    models.push_back(onnx::Model::open(layout.later_decoder, for_decoder(amendments, facts, false, surgery, batching)));
  if (facts.has_encoder && !layout.encoder.empty()) models.push_back(onnx::Model::open(layout.encoder, amendments));
  return models;
}

Generator::Generator(const std::string& path, Setup setup)
    : layout_(Layout::find(path)), facts_(Facts::read(layout_)), setup_(std::move(setup)) {
  setup_.session.budget = std::make_shared<Budget>(setup_.session.memory_limit);
  const int limit = std::exchange(setup_.session.max_concurrent_runs, 0);
  const int64_t most_running = limit > 0 ? limit : kUsualBatch;
  const auto fail_encoderless = [&] {
    fail(Code::kNotFound, quote(layout_.decoder),
         " needs an encoder, and no encoder_model.onnx of its variant is beside it");
  };
  if (facts_.has_encoder && layout_.encoder.empty()) fail_encoderless();
  if (facts_.has_encoder && !facts_.decoder_start)
    fail(Code::kInvalidModel, quote(layout_.file("config.json")), " has no \"decoder_start_token_id\"");

  decoder_ = std::make_unique<Decoder>(layout_.decoder, facts_, setup_, is_whole(layout_, facts_));
  if (decoder_->reads_encoder() && !facts_.has_encoder) fail_encoderless();
  if (!layout_.later_decoder.empty())
    later_decoder_ = std::make_unique<Decoder>(layout_.later_decoder, facts_, setup_, false);
  if (facts_.has_encoder) encoder_ = std::make_unique<Encoder>(layout_.encoder, setup_);
  if (decoder_->vocabulary()) facts_.vocabulary = decoder_->vocabulary();

  auto cache = decoder_->surgery().in_place
                   ? make_paged_cache(*decoder_, facts_, setup_)
                   : make_growing_cache(*decoder_, later_decoder_.get(), encoder_.get(), setup_);
  scheduler_ = std::make_unique<Scheduler>(std::move(cache), most_running, [this] {
    decoder_->session().trim();
    if (later_decoder_) later_decoder_->session().trim();
    if (encoder_) encoder_->session().trim();
  });
}

Tokenizer Generator::tokenizer() {
  const std::scoped_lock lock(mutex_);
  return tokenizer_ ? *tokenizer_ : tokenizer_.emplace(layout_.file("tokenizer.json"));
}

const ChatTemplate& Generator::chat_template() {
  const std::scoped_lock lock(mutex_);
  return chat_template_ ? *chat_template_ : chat_template_.emplace(layout_);
}

void Generator::check_tokens(const Ints& tokens) const {
  const int64_t count = facts_.vocabulary.value_or(INT32_MAX);
  for (const int64_t token : tokens) {
    if (token < 0 || token >= count)
      fail(Code::kInvalidArgument, "the model has no token ", token, ": its tokens are 0 to ", count - 1);
  }
}

Ints Generator::prompt_of(const Order& order, std::optional<int64_t> limit) {
  if (!order.prompt && !order.is_chat()) return order.tokens.value_or(Ints());
  const std::string text = order.prompt ? *order.prompt : chat_template().render(order);
  if (limit && std::ssize(text) / kMostBytesPerToken > *limit) {
    fail(Code::kInvalidArgument, "the prompt has ", text.size(), " bytes, far more than fits the model's context of ",
         *limit, " tokens. Shorten it");
  }
  // A template writes the special tokens itself, and what follows features is no whole text.
  return tokenizer().encode(text, order.prompt && order.features.memory == nullptr);
}

Generator::Started Generator::start(const Order& order) {
  const bool takes_features = encoder_ != nullptr && encoder_->takes_features();
  const bool encodes_prompt = encoder_ != nullptr && !takes_features;
  check(order, takes_features);
  Ints prompt = prompt_of(order, encodes_prompt ? facts_.source_context : facts_.context);
  if (prompt.empty() && !takes_features) {
    if (!facts_.first_token) fail(Code::kInvalidArgument, "the prompt is empty, and the model names no first token");
    prompt = {*facts_.first_token};
  }
  check_tokens(prompt);

  Context context{.tokens = encodes_prompt ? Ints() : prompt};
  std::vector<Ints> openings;
  if (encoder_ != nullptr) {
    if (encodes_prompt) check_length(std::ssize(prompt), facts_.source_context, facts_.source_context.value_or(0));
    context.source = encoder_->prepare(takes_features ? order.features
                                                      : Tensor::of_ints(DType::kInt64, {std::ssize(prompt)}, prompt));
    if (context.tokens.empty()) openings = facts_.openings;
    if (std::ranges::count(context.tokens, *facts_.decoder_start) == 0)
      context.tokens.insert(context.tokens.begin(), *facts_.decoder_start);
  }
  if (facts_.context)
    check_length(std::ssize(context.tokens), *facts_.context - 1 - std::ssize(openings), *facts_.context);

  context.prompt_length = std::ssize(context.tokens);

  const bool needs_text = !order.stops.empty() || order.json_schema || order.regex;
  const bool has_text =
      needs_text || (file_exists(layout_.file("tokenizer.json")) && has_text_library()) || has_tokenizer();
  auto sequence = std::make_shared<Sequence>(std::move(context), order, facts_, std::move(openings),
                                             has_text ? std::optional(tokenizer()) : std::nullopt);
  scheduler_->add(sequence);
  return {std::move(sequence), std::move(prompt)};
}

bool Generator::has_tokenizer() {
  const std::scoped_lock lock(mutex_);
  return tokenizer_.has_value();
}

std::string Generator::statistics() const {
  const Scheduler::Counts& counts = scheduler_->counts();
  return Json::object({{"runs", counts.runs.load()},
                       {"read_tokens", counts.read_tokens.load()},
                       {"reused_tokens", counts.reused_tokens.load()},
                       {"generated_tokens", counts.generated_tokens.load()},
                       {"largest_batch", counts.largest_batch.load()},
                       {"cache_in_place", decoder_->surgery().in_place && decoder_->session().cache_copies() == 0},
                       {"memory_bytes", setup_.session.budget->used()},
                       {"peak_memory_bytes", setup_.session.budget->peak()}})
      .text();
}

}  // namespace omnifer::generation
