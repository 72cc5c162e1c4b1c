// Running a routine on one block.
#include "base/poll.h"
#include "cpu/copy.h"
#include "cpu/routine.h"

namespace omnifer::cpu {
namespace {

void fill_with_index(const View& view, const Region& region, int64_t pitch, std::byte* slot) {
  for (int64_t row = 0; row < region.rows; ++row) {
    // Unsigned, since the elements of an index may wrap.
    uint64_t* to = reinterpret_cast<uint64_t*>(slot) + row * pitch;
    const uint64_t first = static_cast<uint64_t>(view.origin) + view.rows.offset(region.row + row);
    count_from(first + static_cast<uint64_t>(region.column) * view.step, view.step, region.columns, to);
  }
}

void fetch(const View& view, const Region& region, int64_t pitch, std::byte* slot) {
  if (view.is_index) return fill_with_index(view, region, pitch, slot);
  copy_from(view, region, slot, pitch);
}

bool is_one_stretch(const View& view, const Region& region) {
  return view.rows.run(region.row, region.rows) == region.rows;
}

// Whether a chunk that starts in the region's last row ends inside a later row, or before one.
bool has_rows_after(const View& view, const Region& region) {
  const int64_t next = region.row + region.rows;
  return view.rows.stride() >= kChunk && next < view.rows.count() && view.rows.run(next - 1, 2) == 2;
}

// An input is read where it lies if its chunks can be, and is otherwise copied to the slot.
[[gnu::always_inline]] inline Register load(const View& view, Region region, std::byte* slot) {
  const bool stretch = is_one_stretch(view, region);
  if (stretch && view.rows.stride() == 0) region.rows = 1;
  if (view.step == 0) region.columns = kChunk;
  const int64_t row_size = region.rows == 1 ? 0 : view.size;
  if (stretch && view.step == 1 && !view.is_index && (region.columns % kChunk == 0 || has_rows_after(view, region))) {
    return {view.at(region.row, region.column), view.rows.stride() * row_size, view.size};
  }
  const int64_t pitch = padded(region.columns);
  fetch(view, region, pitch, slot);
  return {slot, pitch * row_size, view.step == 0 ? 0 : view.size};
}

// As `load`, with the rows laid end to end as one.
[[gnu::always_inline]] inline Register load_flat(const View& view, const Region& region, std::byte* slot) {
  if (view.step == 0 && view.rows.is_linear() && view.rows.stride() == 0) return load(view, region, slot);
  const bool dense = view.step == 1 && view.rows.stride() == region.columns && is_one_stretch(view, region);
  if (dense && region.rows * region.columns % kChunk == 0 && !view.is_index) {
    return {view.at(region.row, region.column), 0, view.size};
  }
  fetch(view, region, region.columns, slot);
  return {slot, 0, view.size};
}

}  // namespace

int64_t Routine::block_elements() const {
  if (steps_.size() <= 4) return 4 * kBlockElements;
  // Most of a row map's steps work on one number for each row.
  return (has_row_functions_ ? 3 : 2) * kBlockElements * 4 / std::min(widest_, 4);
}

int64_t Routine::scratch_bytes(int64_t capacity) const { return register_bytes() + slots_ * slot_bytes(capacity); }

void Routine::run(std::span<const View> inputs, const View& output, const Region& region, int64_t capacity,
                  std::byte* scratch, const Register& accumulator) const {
  // Short rows would waste most of each chunk.
  const bool flat = region.columns < kChunk && !has_row_functions_ && !has_accumulator_;
  const int64_t rows = flat ? 1 : region.rows;
  const int64_t columns = flat ? region.rows * region.columns : region.columns;
  const bool writes_in_place = columns % kChunk == 0 && output.step == 1 && is_one_stretch(output, region) &&
                               (!flat || output.rows.stride() == region.columns);
  auto* registers = reinterpret_cast<Register*>(scratch);
  std::byte* slots = scratch + register_bytes();
  Register* result = registers;
  for (const Step& step : steps_) {
    std::byte* slot = slots + step.slot * slot_bytes(capacity);
    if (step.source == Source::kInput) {
      *result++ = flat ? load_flat(inputs[step.input], region, slot) : load(inputs[step.input], region, slot);
    } else if (step.source == Source::kLiteral) {
      *result++ = {const_cast<std::byte*>(literals_.data()) + step.input};
    } else if (step.source == Source::kAccumulator) {
      *result++ = accumulator;
    } else {
      const auto argument = [&](int i) { return registers[step.arguments[step.arguments[i] < 0 ? 0 : i]]; };
      Block block{{}, argument(0), argument(1), argument(2), rows, columns, &step.data, argument(3)};
      const bool varies_along = (block.a.size | block.b.size | block.c.size | block.d.size) != 0;
      if ((block.a.row_bytes | block.b.row_bytes | block.c.row_bytes | block.d.row_bytes) == 0) block.rows = 1;
      if (step.source == Source::kElementwise && !varies_along) block.columns = kChunk;
      const bool full = step.source == Source::kSoftmax || (step.source == Source::kElementwise && varies_along);
      if (&step == &steps_.back() && full && block.rows == rows && writes_in_place) {
        block.out = {output.at(region.row, region.column), output.rows.stride() * step.size, step.size};
        return step.function(block);
      }
      const int64_t row_bytes = block.rows == 1 ? 0 : (full ? padded(columns) : kChunk) * step.size;
      block.out = {slot, row_bytes, full ? step.size : 0};
      step.function(block);
      *result++ = {slot, row_bytes, full ? step.size : 0};
      if (has_row_functions_) count_work(rows * columns);  // A row may have any length.
    }
  }
  const Register& last = result[-1];
  const int64_t step = last.size == 0 ? 0 : 1;
  copy_to({last.data, flat ? region.columns * step : last.row_bytes / output.size, step}, output, region);
}

}  // namespace omnifer::cpu
