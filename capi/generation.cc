// The C API: generators and generations.
#include <mutex>

#include "generation/generator.h"
#include "ops/text/unicode.h"
#include "subject.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;
using generation::Generator;
using generation::Order;

namespace {

// A call holds it, so the handle may be released meanwhile.
struct GenerationState {
  void cancel() {
    const std::scoped_lock lock(mutex);
    cancelled = true;
    if (started) started->sequence->cancel();
  }

  std::shared_ptr<Generator> generator;
  Order order;
  generation::Piece piece;

  std::mutex mutex;  // between starting and cancelling
  std::optional<Generator::Started> started;
  bool cancelled = false;
};

}  // namespace

struct omf_generator {
  std::shared_ptr<Generator> generator;
  std::string device;
};

struct omf_generation {
  std::shared_ptr<GenerationState> state;
};

namespace {

Generator& generator_of(const omf_generator* generator) { return *required(generator, "generator")->generator; }

template <class Change>
omf_error* amend(omf_generation* generation, const Change& change) {
  return guarded([&] {
    GenerationState& state = *required(generation, "generation")->state;
    if (state.started) fail(Code::kInvalidArgument, "the generation has started, and cannot be changed");
    change(state.order);
  });
}

Tensor host_copy(const omf_value* value) { return to_engine(copy_to(tensor_of(value), kHost), kHost).tensor; }

Ints tokens_in(const omf_value* value) {
  const Tensor tokens = host_copy(value);
  if (!is_integer(tokens.dtype) || !(tokens.rank() == 1 || (tokens.rank() == 2 && tokens.shape[0] == 1)))
    fail(Code::kInvalidArgument, "tokens must be one list of integers, not ", tokens);
  return tokens.to_ints();
}

void hand_over_tokens(omf_value** out, const Ints& tokens) {
  hand_over(out, Datum(Tensor::of_ints(DType::kInt64, {std::ssize(tokens)}, tokens)));
}

std::string utf8(const char* text, const char* name) { return std::string(ops::expect_utf8(required(text, name))); }

void start(GenerationState& state) {
  if (state.started) return;
  Generator::Started started = state.generator->start(state.order);
  const std::scoped_lock lock(state.mutex);
  if (state.cancelled) started.sequence->cancel();
  state.started = std::move(started);
  state.order = {};
}

std::shared_ptr<GenerationState> hold(const omf_generation* generation) {
  return required(generation, "generation")->state;
}

}  // namespace

omf_error* omf_generator_open(const char* path, const omf_options* options, omf_generator** out) {
  return guarded([&] {
    required(out, "out");
    omf_options chosen = options != nullptr ? *options : omf_options();
    const generation::Layout layout = generation::Layout::find(required(path, "path"));
    chosen.session.device_owner = choose_device(chosen, Subject::of_generator(path, layout));
    const auto generator = std::make_shared<Generator>(
        path, generation::Setup{*chosen.session.device_owner, chosen.session, chosen.amendments});
    hand_over(out, generator, devices::name_of(generator->place()));
  });
}

const char* omf_generator_device(const omf_generator* generator) {
  return generator != nullptr ? generator->device.c_str() : "";
}

omf_error* omf_generator_encode(const omf_generator* generator, const char* text, omf_value** out) {
  return guarded(
      [&] { hand_over_tokens(out, generator_of(generator).tokenizer().encode(required(text, "text"), true)); });
}

omf_error* omf_generator_decode(const omf_generator* generator, const omf_value* value, omf_text** out) {
  return guarded([&] {
    const Ints tokens = tokens_in(value);
    generator_of(generator).check_tokens(tokens);
    hand_over(out, generator_of(generator).tokenizer().decode(tokens));
  });
}

omf_error* omf_generator_statistics(const omf_generator* generator, omf_text** out) {
  return guarded([&] { hand_over(out, generator_of(generator).statistics()); });
}

void omf_generator_release(omf_generator* generator) { destroy(generator); }

omf_error* omf_generation_create(omf_generator* generator, omf_generation** out) {
  return guarded([&] {
    auto state = std::make_shared<GenerationState>();
    state->generator = required(generator, "generator")->generator;
    hand_over(out, std::move(state));
  });
}

omf_error* omf_generation_add_message(omf_generation* generation, const char* role, const char* content) {
  return amend(generation,
               [&](Order& order) { order.messages.push_back({utf8(role, "role"), utf8(content, "content")}); });
}

omf_error* omf_generation_set_template_variable(omf_generation* generation, const char* name, const char* json) {
  return amend(generation,
               [&](Order& order) { order.template_variables[required(name, "name")] = required(json, "json"); });
}

omf_error* omf_generation_set_prompt(omf_generation* generation, const char* text) {
  return amend(generation, [&](Order& order) { order.prompt = required(text, "text"); });
}

omf_error* omf_generation_set_tokens(omf_generation* generation, const omf_value* value) {
  return amend(generation, [&](Order& order) { order.tokens = tokens_in(value); });
}

omf_error* omf_generation_set_features(omf_generation* generation, const omf_value* value) {
  return amend(generation, [&](Order& order) {
    if (!is_float(tensor_of(value).dtype))
      fail(Code::kInvalidArgument, "features must be floats, not ", tensor_of(value));
    order.features = host_copy(value);
  });
}

omf_error* omf_generation_set_max_tokens(omf_generation* generation, int64_t count) {
  return amend(generation, [&](Order& order) { order.settings.max_tokens = count; });
}

omf_error* omf_generation_set_temperature(omf_generation* generation, double temperature) {
  return amend(generation, [&](Order& order) { order.settings.temperature = temperature; });
}

omf_error* omf_generation_set_top_k(omf_generation* generation, int64_t count) {
  return amend(generation, [&](Order& order) { order.settings.top_k = count; });
}

omf_error* omf_generation_set_top_p(omf_generation* generation, double share) {
  return amend(generation, [&](Order& order) { order.settings.top_p = share; });
}

omf_error* omf_generation_set_min_p(omf_generation* generation, double share) {
  return amend(generation, [&](Order& order) { order.settings.min_p = share; });
}

omf_error* omf_generation_set_repetition_penalty(omf_generation* generation, double penalty) {
  return amend(generation, [&](Order& order) { order.settings.repetition_penalty = penalty; });
}

omf_error* omf_generation_set_seed(omf_generation* generation, uint64_t seed) {
  return amend(generation, [&](Order& order) { order.seed = seed; });
}

omf_error* omf_generation_add_stop(omf_generation* generation, const char* text) {
  return amend(generation, [&](Order& order) { order.stops.push_back(utf8(text, "text")); });
}

omf_error* omf_generation_set_json_schema(omf_generation* generation, const char* json) {
  return amend(generation, [&](Order& order) { order.json_schema = required(json, "json"); });
}

omf_error* omf_generation_set_regex(omf_generation* generation, const char* pattern) {
  return amend(generation, [&](Order& order) { order.regex = required(pattern, "pattern"); });
}

omf_error* omf_generation_set_log_probabilities(omf_generation* generation, int enabled) {
  return amend(generation, [&](Order& order) { order.log_probabilities = enabled != 0; });
}

omf_error* omf_generation_start(omf_generation* generation) {
  return guarded([&] { start(*hold(generation)); });
}

omf_error* omf_generation_prompt(const omf_generation* generation, omf_value** out) {
  return guarded([&] {
    const auto state = hold(generation);
    if (!state->started) fail(Code::kInvalidArgument, "the generation has not started");
    hand_over_tokens(out, state->started->prompt);
  });
}

omf_error* omf_generation_advance(omf_generation* generation) {
  return guarded([&] {
    const auto state = hold(generation);
    start(*state);
    state->piece = {.finish_reason = state->piece.finish_reason};
    if (*state->piece.finish_reason != '\0') return;
    state->piece = state->generator->advance(*state->started->sequence).value_or(generation::Piece());
  });
}

int64_t omf_generation_token(const omf_generation* generation) {
  return generation != nullptr ? generation->state->piece.token : -1;
}

const char* omf_generation_text(const omf_generation* generation) {
  return generation != nullptr ? generation->state->piece.text.c_str() : "";
}

double omf_generation_log_probability(const omf_generation* generation) {
  return generation != nullptr ? generation->state->piece.log_probability : 0;
}

const char* omf_generation_finish_reason(const omf_generation* generation) {
  return generation != nullptr ? generation->state->piece.finish_reason : "";
}

void omf_generation_cancel(omf_generation* generation) {
  if (generation != nullptr) generation->state->cancel();
}

void omf_generation_release(omf_generation* generation) {
  omf_generation_cancel(generation);
  destroy(generation);
}
