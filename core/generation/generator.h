// A language model with its tokenizer and its cache, which any number of threads may ask for text.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "generation/chat.h"
#include "generation/scheduler.h"

namespace omnifer::generation {

// The models that a generator's sessions run.
std::vector<std::shared_ptr<const onnx::Model>> open_networks(const Layout& layout, const onnx::Amendments& amendments);

class Generator {
 public:
  // `path` is as Layout::find takes it.
  Generator(const std::string& path, Setup setup);

  Place place() const { return setup_.device.place(); }
  // Read on first use.
  Tokenizer tokenizer();
  // Fails unless each is one of the model's.
  void check_tokens(const Ints& tokens) const;

  struct Started {
    std::shared_ptr<Sequence> sequence;
    Ints prompt;  // an encoder's, if that takes tokens
  };
  // Checks the order and queues it. Nothing runs until a sequence is advanced.
  Started start(const Order& order);
  std::optional<Piece> advance(Sequence& sequence) { return scheduler_->advance(sequence); }

  // As the C API gives them.
  std::string statistics() const;

 private:
  bool has_tokenizer();  // already read
  const ChatTemplate& chat_template();
  Ints prompt_of(const Order& order, std::optional<int64_t> limit);

  const Layout layout_;
  Facts facts_;
  Setup setup_;
  std::unique_ptr<Encoder> encoder_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<Decoder> later_decoder_;
  std::unique_ptr<Scheduler> scheduler_;

  std::mutex mutex_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
};

}  // namespace omnifer::generation
