// Numbers to strings and back, whatever the process's locale.
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "ops/host_kernel.h"
#include "ops/text/strings.h"

namespace omnifer::ops {
namespace {

std::string text_at(const Tensor& x, int64_t index) {
  if (x.dtype == DType::kUint64) return cat(static_cast<uint64_t>(x.int_at(index)));
  char digits[32];
  if (!is_float(x.dtype)) return {digits, std::to_chars(digits, digits + sizeof digits, x.int_at(index)).ptr};
  const double number = x.double_at(index);
  if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number < 0 ? "-INF" : "INF";
  if (x.dtype == DType::kFloat64) return cat(number);
  return {digits, std::to_chars(digits, digits + sizeof digits, number, std::chars_format::general, 8).ptr};
}

template <class T>
bool parses_as(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

#ifdef __EMSCRIPTEN__
// Its libc++ reads only integers. It has just the one locale, so strtod serves, less the forms that only that takes.
bool parses_as(std::string_view text, double& number) {
  if (text.empty() || text.starts_with('+') || text.find_first_of("xX \t\n\v\f\r") != text.npos) return false;
  const std::string ended(text);
  char* end = nullptr;
  errno = 0;
  number = std::strtod(ended.c_str(), &end);
  return end == ended.c_str() + ended.size() && (errno == 0 || (number != 0 && std::isfinite(number)));
}
#endif

void set_number(const Tensor& y, int64_t index, const std::string& original) {
  std::string_view text = original;
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (int64_t whole = 0; !is_float(y.dtype) && parses_as(text, whole)) return y.set_int(index, whole);
  if (uint64_t whole = 0; !is_float(y.dtype) && parses_as(text, whole))
    return y.set_int(index, static_cast<int64_t>(whole));
  double real = 0;
  if (!parses_as(text, real)) fail(Code::kInvalidArgument, "cannot read ", quote(original), " as ", y.dtype);
  y.set_double(index, real);
}

Data cast_elements(const Fields& attributes, HostContext& /*context*/, Data inputs) {
  return {cast_strings(inputs[0].tensor, field<DType>(attributes, "to"))};
}

}  // namespace

Tensor cast_strings(const Tensor& x, DType dtype) {
  Tensor y = Tensor::allocate(dtype, x.shape);
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    if (i % 16 == 0) count_work(2048);
    dtype == DType::kString ? y.set_string(i, text_at(x, i)) : set_number(y, i, x.string_at(i));
  }
  return y;
}

Value cast_strings(const Value& x, DType dtype) {
  if (const std::optional<Tensor> known = known_tensor(x)) return x.graph().constant(cast_strings(*known, dtype));
  return host_call(x.graph(), "cast_strings", {x}, {Type::tensor(dtype, x.shape)}, Fields().add("to", dtype))[0];
}

HostTable string_cast_kernels() { return {{"cast_strings", "converts strings", stateless<cast_elements>}}; }

}  // namespace omnifer::ops
