// From ONNX's tensor messages to constants.
#include "onnx/parse_tensor.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.h"
#include "onnx-ml.pb.h"
#include "onnx/limits.h"

namespace omnifer::onnx {
namespace {

using Proto = pb::TensorProto;

Ints checked_shape(const google::protobuf::RepeatedField<int64_t>& dims) {
  if (dims.size() > kMaxRank) fail(Code::kUnsupported, "it has ", dims.size(), " axes, and the limit is ", kMaxRank);
  Ints shape(dims.begin(), dims.end());
  dense_strides(shape);  // fails on an overflow that a size of 0 hides from the count
  count_of(shape);
  return shape;
}

void expect_amount(int64_t found, int64_t needed, const char* unit, DType dtype, const Ints& shape) {
  if (found != needed) fail(Code::kInvalidModel, "it has ", found, unit, ", but ", dtype, shape, " needs ", needed);
}

// `fill` writes the elements as a file's raw data has them.
Tensor from_raw(DType dtype, const Ints& shape, const std::function<void(std::byte*)>& fill) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  if (is_packed(dtype)) {
    const Memory packed = allocate_host(packed_bytes(dtype, tensor.count()));
    fill(packed.get());
    unpack_bits(packed.get(), tensor);
    return tensor;
  }
  fill(tensor.data());
  if (dtype == DType::kBool) {
    for (uint8_t& element : std::span(tensor.data<uint8_t>(), tensor.count())) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

// Each value holds the little-endian bytes of one element, of half a complex one, or one byte of packed ones.
template <class Field>
Tensor from_field(const Field& values, DType dtype, const Ints& shape) {
  const int width = is_complex(dtype) ? sizeof(values[0]) : size_of(dtype);
  expect_amount(values.size(), packed_bytes(dtype, count_of(shape)) / width, " values", dtype, shape);
  return from_raw(dtype, shape, [&](std::byte* to) {
    for (const auto& value : values) {
      std::memcpy(to, &value, width);
      to += width;
    }
  });
}

Tensor decode(const Proto& proto, DType dtype, const Ints& shape) {
  if (dtype == DType::kString) {
    expect_amount(proto.string_data_size(), count_of(shape), " values", dtype, shape);
    return Tensor::of_strings(shape, {proto.string_data().begin(), proto.string_data().end()});
  }
  if (const std::string& raw = proto.raw_data(); !raw.empty()) {
    expect_amount(std::ssize(raw), packed_bytes(dtype, count_of(shape)), " bytes", dtype, shape);
    return from_raw(dtype, shape, [&](std::byte* to) { std::memcpy(to, raw.data(), raw.size()); });
  }
  switch (dtype) {
    case DType::kComplex64:
    case DType::kFloat32: return from_field(proto.float_data(), dtype, shape);
    case DType::kComplex128:
    case DType::kFloat64: return from_field(proto.double_data(), dtype, shape);
    case DType::kInt64: return from_field(proto.int64_data(), dtype, shape);
    case DType::kUint32:
    case DType::kUint64: return from_field(proto.uint64_data(), dtype, shape);
    case DType::kFloat6E2M3:
    case DType::kFloat6E3M2: {  // This field does not pack them.
      Tensor tensor = from_field(proto.int32_data(), DType::kUint8, shape);
      for (uint8_t& element : std::span(tensor.data<uint8_t>(), tensor.count())) element &= 0x3F;
      tensor.dtype = dtype;
      return tensor;
    }
    default: return from_field(proto.int32_data(), dtype, shape);
  }
}

std::shared_ptr<const Constant> deferred(DType dtype, const Ints& shape, std::function<Tensor()> load,
                                         std::function<Memory()> map = nullptr) {
  Constant constant = {dtype, shape, Constant::new_id(), std::move(load), std::move(map)};
  if (is_boxed(dtype) || constant.bytes() <= kSmallTensorBytes) return Constant::of(constant.load());
  return std::make_shared<Constant>(std::move(constant));
}

std::shared_ptr<const Constant> raw_constant(DType dtype, const Ints& shape, const Extent& raw) {
  expect_amount(raw.bytes, packed_bytes(dtype, count_of(shape)), " bytes", dtype, shape);
  const auto load = [=] {
    return from_raw(dtype, shape, [&](std::byte* to) { raw.source->read(raw.offset, raw.bytes, to); });
  };
  if (is_packed(dtype) || dtype == DType::kBool) return deferred(dtype, shape, load);
  return deferred(dtype, shape, load, [raw] { return raw.source->map(raw.offset, raw.bytes); });
}

std::shared_ptr<const Constant> omitted_constant(DType dtype, const Ints& shape, const Omission& omission) {
  // Packed floats are encoded as raw data is.
  if ((omission.field == Proto::kRawDataFieldNumber && dtype != DType::kString) ||
      (omission.field == Proto::kFloatDataFieldNumber && dtype == DType::kFloat32) ||
      (omission.field == Proto::kDoubleDataFieldNumber && dtype == DType::kFloat64)) {
    return raw_constant(dtype, shape, omission.contents);
  }
  const auto load = [dtype, shape, message = omission.message] {
    Proto proto;
    if (!proto.ParseFromString(message.source->text(message.offset, message.bytes))) {
      fail(Code::kInvalidModel, "a tensor's elements are damaged");
    }
    return decode(proto, dtype, shape);
  };
  load();  // only decoding tells how many elements there are
  return deferred(dtype, shape, load);
}

// The row-major position of each of a sparse tensor's values.
Ints sparse_positions(const Constant& indices, int64_t count, const Ints& shape) {
  const bool flat = indices.shape == Ints{count};
  const Ints bounds = flat ? Ints{count_of(shape)} : shape;
  if (!is_integer(indices.dtype) || (!flat && indices.shape != Ints{count, std::ssize(shape)})) {
    fail(Code::kInvalidModel, "its indices are ", indices.dtype, indices.shape, ", which does not fit ", count,
         " values in ", shape);
  }
  const Ints numbers = indices.load().to_ints();
  auto next = numbers.begin();
  Ints positions(count);
  for (int64_t& position : positions) {
    for (const int64_t bound : bounds) {
      if (*next < 0 || *next >= bound) fail(Code::kInvalidModel, "its index ", *next, " is outside ", shape);
      position = position * bound + *next++;
    }
  }
  return positions;
}

template <class Parse>
std::shared_ptr<const Constant> naming(const std::string& name, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    const Code code = error.code() == Code::kInvalidArgument ? Code::kInvalidModel : error.code();
    fail(code, "tensor ", quote(name), ": ", error.what());
  }
}

}  // namespace

DType element_type(int64_t number) {
  const DType dtype = dtype_from_onnx(number);
  if (dtype != DType::kUndefined) return dtype;
  fail(number > 0 ? Code::kUnsupported : Code::kInvalidModel, "the element type ", number, " is unknown");
}

std::shared_ptr<const Constant> TensorParser::parse(const Proto& proto) {
  return naming(proto.name(), [&] { return parse_dense(proto); });
}

std::shared_ptr<const Constant> TensorParser::parse(const pb::SparseTensorProto& proto) {
  return naming(proto.values().name(), [&] { return parse_sparse(proto); });
}

std::shared_ptr<const Constant> TensorParser::parse_dense(const Proto& proto) {
  const DType dtype = element_type(proto.data_type());
  const Ints shape = checked_shape(proto.dims());
  if (proto.data_location() == Proto::EXTERNAL) {
    if (dtype == DType::kString) fail(Code::kInvalidModel, "strings cannot be external data");
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const int64_t bytes = packed_bytes(dtype, count_of(shape));
    return raw_constant(dtype, shape, external_.find(entries["location"], entries["offset"], entries["length"], bytes));
  }
  if (!proto.has_segment()) return Constant::of(decode(proto, dtype, shape));
  const int64_t number = -1 - proto.segment().begin();
  if (number < 0 || number >= std::ssize(omissions_)) fail(Code::kUnsupported, "tensors in segments are not supported");
  return omitted_constant(dtype, shape, omissions_[number]);
}

std::shared_ptr<const Constant> TensorParser::parse_sparse(const pb::SparseTensorProto& proto) {
  const Ints shape = checked_shape(proto.dims());
  const auto values = parse_dense(proto.values());
  if (checked_mul(count_of(shape), size_of(values->dtype)) > kMaxSparseBytes) {
    fail(Code::kUnsupported, "a sparse ", values->dtype, shape, " is over the limit of ", kMaxSparseBytes, " bytes");
  }
  Ints positions;
  if (values->count() > 0) positions = sparse_positions(*parse_dense(proto.indices()), values->count(), shape);
  return deferred(values->dtype, shape, [shape, values, positions = std::move(positions)] {
    const Tensor from = values->load();
    Tensor dense = Tensor::zeros(from.dtype, shape);
    const int width = size_of(from.dtype);
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      if (is_boxed(from.dtype)) {
        dense.set_string(positions[i], *from.data<std::string*>()[i]);
      } else {
        std::copy_n(from.data() + i * width, width, dense.data() + positions[i] * width);
      }
    }
    return dense;
  });
}

}  // namespace omnifer::onnx
