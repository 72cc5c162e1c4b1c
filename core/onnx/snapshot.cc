// A session's own copy of its model's large tensors.
#include "onnx/snapshot.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "base/allowance.h"
#include "base/log.h"
#include "base/platform.h"
#include "onnx/copies.h"
#include "onnx/file.h"

namespace omnifer::onnx {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kLeastForFile = int64_t{1} << 20;  // in bytes

// Extents one after another, with zeros between them.
class Layout : public Source {
 public:
  // Returns where the extent lies. Those that overlap must come in order, and share their bytes, so that a small model
  // cannot ask for a large copy by naming one range many times.
  int64_t append(const Extent& extent) {
    if (runs_.empty() || !runs_.back().reaches(extent)) runs_.push_back({round_up(size(), kAlignment), extent});
    Run& run = runs_.back();
    const int64_t lead = extent.offset - run.from.offset;
    run.from.bytes = std::max(run.from.bytes, lead + extent.bytes);
    return run.position + lead;
  }

  int64_t size() const override { return runs_.empty() ? 0 : runs_.back().end(); }

  void read(int64_t offset, int64_t bytes, std::byte* to) const override {
    const int64_t end = offset + bytes;
    auto run = std::ranges::upper_bound(runs_, offset, {}, &Run::end);
    for (int64_t next = offset; next < end; ++run) {
      const int64_t first = std::clamp(run->position, next, end);
      std::fill(to + (next - offset), to + (first - offset), std::byte{0});
      next = std::min(run->end(), end);
      run->from.source->read(run->from.offset + std::max<int64_t>(first - run->position, 0), next - first,
                             to + (first - offset));
    }
  }

 private:
  struct Run {
    int64_t position = 0;
    Extent from;

    int64_t end() const { return position + from.bytes; }
    bool reaches(const Extent& later) const {
      return later.source == from.source && later.offset < from.offset + from.bytes;
    }
  };

  std::vector<Run> runs_;
};

// Null if no folder can take it.
Memory copy_to_scratch_file(const Source& contents) {
  const std::vector<std::string> folders = scratch_folders();
  if (folders.empty()) return nullptr;
  for (const std::string& folder : folders) {
    // Others need the disk too.
    std::error_code error;
    const uintmax_t room = std::filesystem::space(to_path(folder), error).available / 2;
    if (error || room < static_cast<uintmax_t>(contents.size())) continue;
    if (Memory mapping = map_private_copy(contents, folder)) return mapping;
  }
  log_message(LogLevel::kWarning, "a session keeps ", contents.size() >> 20,
              " MB more in memory, because a copy of its weights cannot be written to ", join(folders, " or "),
              ". Name another folder for temporary files");
  return nullptr;
}

BlobStore copy_of(const Source& contents, Snapshot::Home home) {
  const int64_t size = contents.size();
  if (home != Snapshot::Home::kMemory && size >= kLeastForFile) {
    if (Memory mapping = copy_to_scratch_file(contents)) return {std::move(mapping), size, true};
    Allowance::require(size);
  }
  Memory memory = allocate_host(size);
  contents.read(0, size, memory.get());
  return {std::move(memory), size, false};
}

}  // namespace

std::shared_ptr<const Blob> Snapshot::add(const Extent& extent) {
  pieces_.push_back({extent, std::make_shared<Blob>(extent.bytes, pieces_.size())});
  return pieces_.back().blob;
}

void Snapshot::map_originals() {
  std::map<std::shared_ptr<const Source>, Memory> mappings;
  std::vector<Piece> others;
  for (const Piece& piece : pieces_) {
    const std::shared_ptr<const Source>& source = piece.extent.source;
    const auto [mapping, is_new] = mappings.try_emplace(source);
    if (is_new) mapping->second = source->map();
    if (mapping->second != nullptr) {
      piece.blob->place({mapping->second, source->size(), true}, piece.extent.offset);
    } else {
      others.push_back(piece);
    }
  }
  pieces_ = std::move(others);
}

void Snapshot::take(Home home) {
  if (home == Home::kOriginal) map_originals();
  // Each file is read once, from its start to its end. They come in the model's order, so that a copy can be shared.
  std::map<const Source*, size_t> ranks;
  for (const Piece& piece : pieces_) ranks.try_emplace(piece.extent.source.get(), ranks.size());
  std::ranges::sort(pieces_, {}, [&](const Piece& piece) {
    return std::pair(ranks.at(piece.extent.source.get()), piece.extent.offset);
  });
  Layout layout;
  Ints positions;
  for (const Piece& piece : pieces_) positions.push_back(layout.append(piece.extent));
  const auto copy = [&] { return copy_of(layout, home); };
  const BlobStore store = layout.size() >= kLeastForFile ? shared_copy(layout, copy) : copy();
  for (size_t i = 0; i < pieces_.size(); ++i) pieces_[i].blob->place(store, positions[i]);
  pieces_.clear();
}

}  // namespace omnifer::onnx
