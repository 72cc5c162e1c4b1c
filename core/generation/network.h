// One ONNX file of a language model, and what its inputs and outputs mean.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "generation/batching.h"
#include "generation/facts.h"
#include "generation/logits.h"
#include "generation/surgery.h"
#include "runtime/session.h"

namespace omnifer::generation {

// What all the networks of a generator are opened with. They share `session.budget`.
struct Setup {
  Device& device;
  SessionOptions session;
  onnx::Amendments amendments;
};

// The new tokens of some sequences, equally many for each.
struct Batch {
  Ints tokens;   // [rows, count]
  Ints lengths;  // how many each row has before them
  Ints pages;    // [rows, pages], if the cache is written in place
  bool pads_left = false;
  int64_t padding = 0;   // as if there were one more row, so much longer than the longest
  bool is_long = false;  // as Surgery::long_after has it
  // Of an encoder-decoder. Its rows are padded on the right.
  Tensor encoded;
  Ints source_lengths;
};

// One sequence's logits, of which only the best stretches have come to the host.
struct Scores {
  Logits best() const { return {all.count(), stretches, of_stretches}; }
  Logits fetch_all() const;

  Tensor all;
  std::span<const int64_t> stretches;
  Tensor of_stretches;
  Stream* stream = nullptr;
};

// With the changes that a generator makes to a decoder, which fill in the last two. `whole` is as Decoder takes it.
onnx::Amendments for_decoder(onnx::Amendments amendments, const Facts& facts, bool whole, Surgery& surgery,
                             Batching& batching);

class Decoder {
 public:
  // An input that holds part of the cache.
  struct State {
    std::string name;  // that of the output that renews it
    int input = 0;
    int output = -1;  // none in a decoder that only reads it
    DType dtype = DType::kUndefined;
    Ints empty_shape;  // for one row that holds nothing
  };

  // `whole` says that no other file makes or reads its cache, which may then be written in place.
  Decoder(const std::string& path, const Facts& facts, const Setup& setup, bool whole);

  const Surgery& surgery() const { return surgery_; }
  // Unless its cache is written in place.
  Batching batching() const { return batching_; }
  const std::vector<State>& states() const { return states_; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  // Whether it takes another branch once there is a cache.
  bool has_branches() const;
  bool reads_encoder() const;
  bool masks_source() const;
  std::optional<int64_t> vocabulary() const;
  Session& session() const { return *session_; }

  // With every input but the states, and with destinations for its own outputs. The others stay on the device. These
  // two serve one thread at a time, and a request outdates the one before it, and its scores.
  Request request_for(const Batch& batch) const;
  std::vector<Scores> scores(const std::vector<Datum>& outputs, int64_t rows) const;

 private:
  enum class Role : uint8_t;

  // Memory that the host and the device both reach, for one input or output. A step then needs no copies.
  struct Mailbox {
    Tensor tensor(Device& device, DType dtype, Ints shape);

    Memory memory;
    int64_t bytes = 0;
  };

  Device& device_;
  mutable std::vector<Mailbox> mailboxes_;  // for each input, and then for the last two outputs
  std::unique_ptr<Session> session_;
  std::unique_ptr<Stream> stream_;
  Surgery surgery_;
  Batching batching_ = Batching::kNone;
  std::vector<Role> roles_;  // of the inputs
  std::vector<State> states_;
  std::vector<std::string> output_names_;
  int logits_ = 0;
};

class Encoder {
 public:
  // On the device.
  struct Result {
    Tensor encoded;
    std::map<std::string, Tensor> states;  // the decoder's keys and values of it, if the encoder makes those
  };

  Encoder(const std::string& path, const Setup& setup);

  Session& session() const { return *session_; }
  bool takes_features() const;
  // Tokens or features, as its input: with the batch's axis, and of its type. Fails if they do not fit.
  Tensor prepare(const Tensor& source) const;
  Result run(const Tensor& prepared, Interrupt& interrupt) const;

 private:
  std::unique_ptr<Session> session_;
  size_t source_ = 0;         // its number among the inputs
  std::vector<int> outputs_;  // that are wanted: the states, and then the one that is encoded
};

}  // namespace omnifer::generation
