// The C API: tensors, sequences and maps.
#include <algorithm>

#include "base/allowance.h"
#include "base/row_maps.h"
#include "base/string_store.h"
#include "runtime/destinations.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

constexpr int kMostNesting = 16;

// The getters see anything else as a tensor with no type.
const Tensor& tensor_or_empty(const omf_value* value) {
  static const Tensor none;
  return value != nullptr && value->datum.is_tensor() ? value->datum.tensor : none;
}

// Bindings come here for each element, so it calls nothing.
std::string* string_or_null(const omf_value* value, size_t index) {
  if (value == nullptr || value->datum.tensor.dtype != DType::kString) return nullptr;
  size_t count = 1;
  for (const int64_t size : value->datum.tensor.shape) count *= size;
  return index < count ? value->datum.tensor.data<Box>()[index].text : nullptr;
}

const std::vector<Datum>& items_of(const omf_value* value, Datum::Kind kind) {
  const Datum& datum = required(value, "value")->datum;
  if (datum.kind != kind)
    fail(Code::kInvalidArgument, "expected a ", kind == Datum::Kind::kMap ? "map" : "sequence", ", got ", datum);
  return *datum.items;
}

int nesting_of(const Datum& datum) {
  int deepest = 0;
  if (datum.items == nullptr) return 0;
  for (const Datum& item : *datum.items) deepest = std::max(deepest, nesting_of(item));
  return deepest + 1;
}

void check_index(size_t index, size_t count) {
  if (index >= count) fail(Code::kInvalidArgument, "index ", index, " is out of range for ", count, " items");
}

}  // namespace

omf_kind omf_value_kind(const omf_value* value) {
  return value != nullptr ? static_cast<omf_kind>(value->datum.kind) : OMF_NONE;
}

omf_error* omf_value_share(const omf_value* value, omf_value** out) {
  return guarded([&] { hand_over(out, required(value, "value")->datum); });
}

void omf_value_release(omf_value* value) { destroy(value); }

omf_error* omf_tensor_create(omf_dtype dtype, const int64_t* shape, size_t rank, const char* device, omf_value** out) {
  return guarded([&] {
    const Place place = parse_place(device);
    const DType type = parse_dtype(dtype);
    const Ints sizes = parse_shape(shape, rank);
    const Tensor zeros = type == DType::kString ? Tensor::allocate(type, sizes) : allocate_stored(type, sizes);
    std::fill_n(zeros.data(), stored_bytes(zeros), std::byte{0});
    hand_over(out, place == kHost ? zeros : copy_to(zeros, place));
  });
}

omf_error* omf_tensor_wrap(omf_dtype dtype, const int64_t* shape, size_t rank, const int64_t* strides, void* data,
                           const char* device, omf_release_callback release, void* user_data, omf_value** out) {
  return guarded([&] {
    const auto lease = std::make_shared<Lease>();
    hand_over(out, borrow(parse_dtype(dtype), parse_shape(shape, rank), strides, data, parse_place(device), lease));
    lease->arm(release, user_data);
  });
}

omf_error* omf_tensor_copy_to(const omf_value* value, const char* device, omf_value** out) {
  return guarded([&] { hand_over(out, copy_to(tensor_of(value), parse_place(device))); });
}

omf_error* omf_tensor_copy_from(omf_value* value, const omf_value* source) {
  return guarded([&] {
    const Tensor& to = tensor_of(value);
    const Tensor& from = tensor_of(source);
    if (!to.dense() || to.dtype == DType::kString || to.read_only) {
      fail(Code::kInvalidArgument, "a tensor to copy into must be writable and row-major, and hold numbers");
    }
    if (from.dtype != to.dtype || from.shape != to.shape)
      fail(Code::kInvalidArgument, "cannot copy ", from, " into ", to);
    copy_into(overlaps(from, to) ? copy_to(from, from.place) : from, to);
  });
}

omf_dtype omf_tensor_dtype(const omf_value* value) { return static_cast<omf_dtype>(tensor_or_empty(value).dtype); }
size_t omf_tensor_rank(const omf_value* value) { return tensor_or_empty(value).shape.size(); }

int64_t omf_tensor_dim(const omf_value* value, size_t axis) {
  return axis < omf_tensor_rank(value) ? value->datum.tensor.shape[axis] : 0;
}

int64_t omf_tensor_stride(const omf_value* value, size_t axis) {
  return axis < omf_tensor_rank(value) ? value->datum.tensor.strides[axis] : 0;
}

size_t omf_tensor_count(const omf_value* value) {
  return omf_value_kind(value) == OMF_TENSOR ? value->datum.tensor.count() : 0;
}
size_t omf_tensor_byte_size(const omf_value* value) { return stored_bytes(tensor_or_empty(value)); }
const char* omf_tensor_device(const omf_value* value) {
  return omf_value_kind(value) == OMF_TENSOR ? value->device.c_str() : "";
}

void* omf_tensor_data(const omf_value* value) {
  const Tensor& tensor = tensor_or_empty(value);
  return tensor.dtype != DType::kString ? tensor.data() : nullptr;
}

int omf_tensor_read_only(const omf_value* value) { return tensor_or_empty(value).read_only ? 1 : 0; }

omf_error* omf_tensor_set_string(omf_value* value, size_t index, const char* bytes, size_t size) {
  return guarded([&] {
    std::string* text = string_or_null(value, index);
    if (text == nullptr) {
      const Tensor& tensor = tensor_of(value);
      if (tensor.dtype != DType::kString) fail(Code::kInvalidArgument, "expected strings, got ", tensor);
      return check_index(index, tensor.count());
    }
    if (value->datum.tensor.read_only) fail(Code::kInvalidArgument, "the strings of a read-only tensor cannot be set");
    Allowance::spend_text(static_cast<int64_t>(size));
    *text = size > 0 ? std::string(required(bytes, "bytes"), size) : std::string();
  });
}

const char* omf_tensor_string(const omf_value* value, size_t index) {
  const std::string* text = string_or_null(value, index);
  return text != nullptr ? text->c_str() : "";
}

size_t omf_tensor_string_size(const omf_value* value, size_t index) {
  const std::string* text = string_or_null(value, index);
  return text != nullptr ? text->size() : 0;
}

omf_error* omf_none_create(omf_value** out) {
  return guarded([&] { hand_over(out, Datum()); });
}

omf_error* omf_sequence_create(omf_value** out) {
  return guarded([&] { hand_over(out, Datum::sequence({})); });
}

omf_error* omf_sequence_append(omf_value* value, const omf_value* item) {
  return guarded([&] {
    const std::vector<Datum>& items = items_of(value, Datum::Kind::kSequence);
    Datum added = required(item, "item")->datum;
    if (nesting_of(added) >= kMostNesting) fail(Code::kInvalidArgument, "sequences nest deeper than ", kMostNesting);
    if (value->datum.items.use_count() > 1) value->datum = Datum::sequence(items);
    // Nobody else sees the list, which was not made const.
    std::const_pointer_cast<std::vector<Datum>>(value->datum.items)->push_back(std::move(added));
  });
}

size_t omf_sequence_length(const omf_value* value) {
  return omf_value_kind(value) == OMF_SEQUENCE ? value->datum.items->size() : 0;
}

omf_error* omf_sequence_item(const omf_value* value, size_t index, omf_value** out) {
  return guarded([&] {
    const std::vector<Datum>& items = items_of(value, Datum::Kind::kSequence);
    check_index(index, items.size());
    hand_over(out, items[index]);
  });
}

omf_error* omf_map_create(const omf_value* keys, const omf_value* values, omf_value** out) {
  return guarded([&] {
    const Tensor& left = tensor_of(keys);
    const Tensor& right = tensor_of(values);
    if (left.rank() != 1 || left.shape != right.shape ||
        (left.dtype != DType::kInt64 && left.dtype != DType::kString)) {
      fail(Code::kInvalidArgument, "a map needs a list of int64 or string keys and as many values, got ", left, " and ",
           right);
    }
    hand_over(out, Datum::map(copy_to(left, kHost), copy_to(right, kHost)));
  });
}

omf_error* omf_map_keys(const omf_value* value, omf_value** out) {
  return guarded([&] {
    items_of(value, Datum::Kind::kMap);
    hand_over(out, keys_of(value->datum));
  });
}

omf_error* omf_map_values(const omf_value* value, omf_value** out) {
  return guarded([&] {
    items_of(value, Datum::Kind::kMap);
    hand_over(out, values_of(value->datum));
  });
}
