// Reading a JavaScript call's arguments as C's. The package has checked the values that its user gave.
#pragma once

#include <array>
#include <span>
#include <stdexcept>
#include <vector>

#include "environment.h"

namespace addon {

class Arguments {
 public:
  Arguments(napi_env env, napi_callback_info info) : env(env) {
    size_t count = values_.size();
    check(node.napi_get_cb_info(env, info, &count, values_.data(), nullptr, &data));
  }

  napi_value operator[](size_t index) const { return values_.at(index); }

  template <class T>
  T number(size_t index) const {
    double real = 0;
    if (node.napi_get_value_double(env, (*this)[index], &real) == napi_ok) {
      if constexpr (std::is_floating_point_v<T>) return real;
      return static_cast<T>(static_cast<int64_t>(real));
    }
    uint64_t whole = 0;
    bool is_exact = false;
    check(node.napi_get_value_bigint_uint64(env, (*this)[index], &whole, &is_exact));
    return static_cast<T>(whole);
  }

  template <class Pointer>
  Pointer address(size_t index) const {
    return reinterpret_cast<Pointer>(number<uintptr_t>(index));  // NOLINT(performance-no-int-to-ptr)
  }

  template <class Pointer>
  Pointer handle(size_t index) const {
    void* given = address<void*>(index);
    if (given != nullptr && !Environment::of(env).handles.contains(given)) throw std::logic_error("a released handle");
    return static_cast<Pointer>(given);
  }

  // The handle is the caller's to release from now on.
  template <class Pointer>
  Pointer surrender(size_t index) const {
    auto entry = Environment::of(env).handles.extract(handle<void*>(index));
    return entry ? static_cast<Pointer>(entry.mapped().handle.release()) : nullptr;
  }

  std::string text(size_t index) const {
    size_t size = 0;
    check(node.napi_get_value_string_utf8(env, (*this)[index], nullptr, 0, &size));
    std::string result(size, '\0');
    check(node.napi_get_value_string_utf8(env, (*this)[index], result.data(), size + 1, &size));
    return result;
  }

  // Of a Uint8Array, which the caller keeps until the call has ended.
  std::span<const char> bytes(size_t index) const {
    size_t size = 0;
    void* start = nullptr;
    check(node.napi_get_typedarray_info(env, (*this)[index], nullptr, &size, &start, nullptr, nullptr));
    return {static_cast<const char*>(start), size};
  }

  // A typed array's elements, or an address.
  void* memory(size_t index) const {
    void* start = nullptr;
    const auto status = node.napi_get_typedarray_info(env, (*this)[index], nullptr, nullptr, &start, nullptr, nullptr);
    return status == napi_ok ? start : address<void*>(index);
  }

  std::vector<int64_t> sizes(size_t index) const {
    uint32_t count = 0;
    check(node.napi_get_array_length(env, (*this)[index], &count));
    std::vector<int64_t> result(count);
    for (uint32_t i = 0; i < count; ++i) {
      napi_value item = nullptr;
      double size = 0;
      check(node.napi_get_element(env, (*this)[index], i, &item));
      check(node.napi_get_value_double(env, item, &size));
      result[i] = static_cast<int64_t>(size);
    }
    return result;
  }

  napi_env env;
  void* data = nullptr;  // as the function was made with

 private:
  std::array<napi_value, 10> values_{};
};

}  // namespace addon
