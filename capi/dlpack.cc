// The C API: sharing tensors with other libraries through DLPack.
#include <algorithm>

#include "cuda/device.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

// The layouts and numbers of DLPack 1.1.
constexpr uint32_t kMajorVersion = 1;
constexpr uint32_t kMinorVersion = 1;
constexpr int32_t kCpu = 1;
constexpr int32_t kCuda = 2;
constexpr int32_t kCudaHost = 3;
constexpr int32_t kCudaManaged = 13;
constexpr uint64_t kSubBytePadded = 4;

struct Description {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct Managed {
  Description tensor;
  void* context;
  void (*deleter)(Managed*);
};

struct ManagedVersioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(ManagedVersioned*);
  uint64_t flags;
  Description tensor;
};

// -1 for a type that DLPack lacks.
int code_of(DType dtype) {
  switch (dtype) {
    case DType::kBfloat16: return 4;
    case DType::kComplex64:
    case DType::kComplex128: return 5;
    case DType::kBool: return 6;
    case DType::kFloat8E4M3FN: return 10;
    case DType::kFloat8E4M3FNUZ: return 11;
    case DType::kFloat8E5M2: return 12;
    case DType::kFloat8E5M2FNUZ: return 13;
    case DType::kFloat8E8M0: return 14;
    case DType::kFloat6E2M3: return 15;
    case DType::kFloat6E3M2: return 16;
    case DType::kFloat4E2M1: return 17;
    default: return is_float(dtype) ? 2 : is_signed(dtype) ? 0 : is_integer(dtype) ? 1 : -1;
  }
}

DType dtype_of(const Description& tensor) {
  for (int number = OMF_FLOAT32; dtype_from_onnx(number) != DType::kUndefined && tensor.lanes == 1; ++number) {
    const DType dtype = dtype_from_onnx(number);
    if (code_of(dtype) == tensor.code && bits_of(dtype) == tensor.bits) return dtype;
  }
  fail(Code::kUnsupported, "no element type has DLPack's code ", tensor.code, " with ", tensor.bits, " bits in ",
       tensor.lanes, " lanes");
}

Place place_of(const Description& tensor) {
  if (tensor.device_type == kCpu || tensor.device_type == kCudaHost) return kHost;
  if ((tensor.device_type == kCuda || tensor.device_type == kCudaManaged) && tensor.device_id >= 0)
    return tensor.device_id;
  fail(Code::kUnsupported, "DLPack's device type ", tensor.device_type, " is neither a CPU nor a CUDA GPU");
}

template <class Form>
void call_deleter(void* managed) {
  auto* form = static_cast<Form*>(managed);
  if (form != nullptr && form->deleter != nullptr) form->deleter(form);
}

// An exported tensor in both forms, of which the consumer gets one.
struct Export {
  Tensor tensor;
  uint64_t stream = 0;
  Managed plain{};
  ManagedVersioned versioned{};
};

template <class Form>
void end_export(Form* form) {
  const std::unique_ptr<Export> exported(static_cast<Export*>(form->context));
  Tensor& tensor = exported->tensor;
  if (tensor.place != kHost) cuda::release_after(tensor.place, exported->stream, std::move(tensor.memory));
}

}  // namespace

omf_error* omf_intake_stream(const char* device, uint64_t* out) {
  return guarded([&] {
    const Place place = parse_place(device);
    if (place == kHost) fail(Code::kInvalidArgument, "the CPU has no streams");
    *required(out, "out") = cuda::intake_stream(place);
  });
}

omf_error* omf_tensor_from_dlpack(void* managed, int versioned, omf_value** out) {
  return guarded([&] {
    const auto* newer = versioned != 0 ? static_cast<ManagedVersioned*>(managed) : nullptr;
    required(managed, "managed");
    if (newer != nullptr && newer->major != kMajorVersion)
      fail(Code::kUnsupported, "DLPack version ", newer->major, " is not supported");
    const Description& tensor = newer != nullptr ? newer->tensor : static_cast<Managed*>(managed)->tensor;
    const DType dtype = dtype_of(tensor);
    if (bits_of(dtype) < 8 && newer != nullptr && (newer->flags & kSubBytePadded) != 0) {
      fail(Code::kUnsupported, "elements of ", dtype, " must be packed");
    }
    const auto lease = std::make_shared<Lease>();
    hand_over(out, borrow(dtype, parse_shape(tensor.shape, tensor.rank), tensor.strides,
                          static_cast<std::byte*>(tensor.data) + tensor.byte_offset, place_of(tensor), lease));
    lease->arm(newer != nullptr ? call_deleter<ManagedVersioned> : call_deleter<Managed>, managed);
  });
}

omf_error* omf_tensor_to_dlpack(const omf_value* value, int versioned, uint64_t stream, void** out) {
  return guarded([&] {
    required(out, "out");
    auto exported = std::make_unique<Export>(tensor_of(value), stream);
    Tensor& tensor = exported->tensor;
    if (code_of(tensor.dtype) < 0) fail(Code::kUnsupported, "DLPack has no type for ", tensor.dtype);
    const Description description{tensor.count() > 0 ? tensor.data() : nullptr,
                                  tensor.place == kHost ? kCpu : kCuda,
                                  std::max(tensor.place, 0),
                                  tensor.rank(),
                                  static_cast<uint8_t>(code_of(tensor.dtype)),
                                  static_cast<uint8_t>(bits_of(tensor.dtype)),
                                  1,
                                  tensor.shape.data(),
                                  tensor.strides.data(),
                                  0};
    exported->plain = {description, exported.get(), end_export<Managed>};
    exported->versioned = {kMajorVersion, kMinorVersion, exported.get(), end_export<ManagedVersioned>, 0, description};
    Export* owned_by_consumer = exported.release();
    *out = versioned != 0 ? static_cast<void*>(&owned_by_consumer->versioned) : &owned_by_consumer->plain;
  });
}

void omf_dlpack_release(void* managed, int versioned) {
  (versioned != 0 ? call_deleter<ManagedVersioned> : call_deleter<Managed>)(managed);
}
