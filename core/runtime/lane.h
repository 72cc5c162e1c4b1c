// What one run at a time needs for itself: a stream, an arena, and its programs' bound steps.
#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "runtime/bound_stage.h"
#include "runtime/engine.h"

namespace omnifer {

class Lane {
 public:
  Lane(Engine& engine, int number);

  int number() const { return number_; }
  Stream& stream() { return *stream_; }
  // One for each of the program's stages.
  std::list<BoundStage>& stages_of(const std::shared_ptr<const Program>& program);
  // It may move at the next call.
  std::byte* arena(int64_t bytes);
  // Between runs: lets go of evicted programs, and of an arena that has long been far too large.
  void tidy();

  // A dense tensor on the device, with its elements not set.
  Tensor allocate(DType dtype, Ints shape);
  // A dense copy, on the host or on the device.
  Tensor copy(const Tensor& tensor, Place place);
  void copy_into(const Tensor& from, const Tensor& to);

 private:
  struct BoundProgram {
    std::shared_ptr<const Program> program;
    std::list<BoundStage> stages;
  };

  Memory allocate_bytes(int64_t bytes);

  Engine& engine_;
  int number_;
  std::unique_ptr<Stream> stream_;
  std::unordered_map<const Program*, BoundProgram> programs_;
  int64_t evictions_seen_ = 0;
  Memory arena_;
  int64_t arena_bytes_ = 0;
  int64_t arena_needed_ = 0;  // by the run at hand
  int slack_runs_ = 0;
};

}  // namespace omnifer
