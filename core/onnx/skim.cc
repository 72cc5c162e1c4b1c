// A first pass over a model's protobuf encoding, which steps over its weights.
#include "onnx/skim.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "onnx/limits.h"

namespace omnifer::onnx {
namespace {

namespace io = google::protobuf::io;

enum class Role : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor, kElements, kKeep, kDrop };
enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  Role message;
  int number;  // in onnx.proto
  Role role;
};

using enum Role;

// The ways from a model down to its tensors, and what is bulky and never read. Any other field is kept.
constexpr Field kFields[] = {
    {kModel, 7, kGraph},      {kModel, 25, kFunction},     {kModel, 20, kDrop},        // training_info
    {kFunction, 7, kNode},    {kFunction, 11, kAttribute}, {kFunction, 12, kDrop},     // value_info
    {kGraph, 1, kNode},       {kGraph, 5, kTensor},        {kGraph, 15, kSparse},      //
    {kGraph, 13, kDrop},                                                               // value_info
    {kNode, 5, kAttribute},   {kNode, 6, kDrop},           {kNode, 9, kDrop},          // doc_string, metadata_props
    {kAttribute, 5, kTensor}, {kAttribute, 6, kGraph},     {kAttribute, 22, kSparse},  //
    {kSparse, 1, kTensor},    {kSparse, 2, kTensor},                                   //
    {kTensor, 4, kElements},  {kTensor, 5, kElements},     {kTensor, 6, kElements},    // float, int32, string
    {kTensor, 7, kElements},  {kTensor, 9, kElements},     {kTensor, 10, kElements},   // int64, raw, double
    {kTensor, 11, kElements},                                                          // uint64
};
constexpr uint32_t kSegmentTag = 3 << 3 | kDelimited;
constexpr uint32_t kSegmentBeginTag = 1 << 3 | kVarint;

Role role_of(Role message, uint32_t tag) {
  for (const Field& field : kFields) {
    if (field.message != message || field.number != static_cast<int>(tag >> 3)) continue;
    return field.role == kElements || (tag & 7) == kDelimited ? field.role : kDrop;
  }
  return kKeep;
}

void put_varint(std::string& text, uint64_t number) {
  uint8_t bytes[10];
  const uint8_t* end = io::CodedOutputStream::WriteVarint64ToArray(number, bytes);
  text.append(reinterpret_cast<const char*>(bytes), end - bytes);
}

void put_delimited(std::string& text, uint32_t tag, const std::string& contents) {
  put_varint(text, tag);
  put_varint(text, contents.size());
  text += contents;
}

class SourceStream : public io::CopyingInputStream {
 public:
  explicit SourceStream(const Source& source) : source_(source) {}

  int Read(void* buffer, int size) override {
    const int64_t start = position_;
    const int count = Skip(size);
    source_.read(start, count, static_cast<std::byte*>(buffer));
    return count;
  }
  int Skip(int count) override {
    const auto skipped = static_cast<int>(std::min<int64_t>(count, source_.size() - position_));
    position_ += skipped;
    return skipped;
  }

 private:
  const Source& source_;
  int64_t position_ = 0;
};

class Skimmer {
 public:
  explicit Skimmer(const std::shared_ptr<const Source>& source) : source_(source), stream_(*source) {}

  Skimmed run() {
    std::string model = message(kModel, source_->size(), -1);
    return {std::move(model), std::move(omissions_)};
  }

 private:
  int64_t position() const { return input_.CurrentPosition(); }

  [[noreturn]] void fail_damaged() const {
    fail(Code::kInvalidModel, "is damaged: its protobuf encoding breaks off at byte ", position());
  }

  std::string take(int64_t bytes) {
    std::string text;
    if (!input_.ReadString(&text, static_cast<int>(bytes))) fail_damaged();
    return text;
  }

  uint64_t varint() {
    uint64_t number = 0;
    if (!input_.ReadVarint64(&number)) fail_damaged();
    return number;
  }

  // The length of a field's contents, which start where this leaves off. A varint is read here, into `number`.
  int64_t contents_of(uint32_t tag, Role parent, int64_t end, uint64_t& number) {
    uint64_t bytes = 0;
    switch (tag >> 3 == 0 ? 7 : tag & 7) {
      case kVarint: number = varint(); break;
      case kFixed64: bytes = 8; break;
      case kFixed32: bytes = 4; break;
      case kDelimited: bytes = varint(); break;
      default: fail_damaged();
    }
    if (position() <= end && bytes <= static_cast<uint64_t>(end - position())) return static_cast<int64_t>(bytes);
    if (parent != kModel || bytes > std::numeric_limits<int>::max()) fail_damaged();
    fail(Code::kInvalidModel, "is truncated: it has ", end, " bytes of at least ", position() + bytes,
         ". Download or copy it again");
  }

  // Reads a message that stops at `end`, and returns what is kept of it.
  std::string message(Role role, int64_t end, int nesting) {
    if (role == kGraph && ++nesting > kMaxGraphNesting) {
      fail(Code::kUnsupported, "nests graphs more than ", kMaxGraphNesting, " deep");
    }
    Omission omission = {{source_, position(), end - position()}, 0, {}};
    int element_fields = 0;
    std::string kept;
    while (position() < end) {
      const uint32_t tag = input_.ReadTag();
      uint64_t number = 0;
      const int64_t bytes = contents_of(tag, role, end, number);
      const Role field = role_of(role, tag);
      if (field == kElements) {
        omission.field = ++element_fields == 1 && (tag & 7) == kDelimited ? static_cast<int>(tag >> 3) : 0;
        omission.contents = {source_, position(), bytes};
      }
      if (field == kElements || field == kDrop) {
        if (!input_.Skip(static_cast<int>(bytes))) fail_damaged();
      } else if ((tag & 7) != kDelimited) {
        put_varint(kept, tag);
        if ((tag & 7) == kVarint) put_varint(kept, number);
        kept += take(bytes);
      } else if (field == kKeep || (field == kTensor && bytes <= kSmallTensorBytes)) {
        put_delimited(kept, tag, take(bytes));
      } else {
        put_delimited(kept, tag, message(field, position() + bytes, nesting));
      }
    }
    if (element_fields > 0) {
      std::string segment;
      put_varint(segment, kSegmentBeginTag);
      put_varint(segment, static_cast<uint64_t>(-1 - std::ssize(omissions_)));
      put_delimited(kept, kSegmentTag, segment);
      omissions_.push_back(std::move(omission));
    }
    return kept;
  }

  std::shared_ptr<const Source> source_;
  SourceStream stream_;
  io::CopyingInputStreamAdaptor adaptor_{&stream_};
  io::CodedInputStream input_{&adaptor_};
  std::vector<Omission> omissions_;
};

}  // namespace

Skimmed skim(const std::shared_ptr<const Source>& source) {
  if (source->size() >= std::numeric_limits<int>::max()) {
    fail(Code::kInvalidModel, "is over protobuf's limit of 2 GB. Save the model with external data");
  }
  return Skimmer(source).run();
}

}  // namespace omnifer::onnx
