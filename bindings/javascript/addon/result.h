// What a function of libomnifer gave, held until JavaScript's thread can take it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "system.h"

namespace addon {

struct Failure {
  omf_code code;
  std::string message;
};

// A handle, with what releases it and, if it has work that can be cancelled, what does that.
struct Owned {
  std::unique_ptr<void, std::function<void(void*)>> handle;
  void (*cancel)(void*) = nullptr;
};

using Result = std::variant<std::monostate, double, std::string, Owned, Failure>;
// A call whose arguments have been read.
using Job = std::function<Result()>;

inline Result failure(omf_error* error) {
  if (error == nullptr) return {};
  const std::unique_ptr<omf_error, void (*)(omf_error*)> owner(error, api.omf_error_release);
  return Failure{api.omf_error_code(error), api.omf_error_message(error)};
}

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <class Handle>
Owned owned(Handle* handle, void (*release)(Handle*)) {
  Owned made{{handle, [release](void* any) { release(static_cast<Handle*>(any)); }}};
  if constexpr (std::is_same_v<Handle, omf_run>) {
    made.cancel = [](void* run) { api.omf_run_cancel(static_cast<omf_run*>(run)); };
  } else if constexpr (std::is_same_v<Handle, omf_generation>) {
    made.cancel = [](void* generation) { api.omf_generation_cancel(static_cast<omf_generation*>(generation)); };
  }
  return made;
}

inline Result result(Owned handle) { return handle; }
inline Result result(const char* text) { return std::string(text); }
inline Result result(omf_text* text) {
  const std::unique_ptr<omf_text, void (*)(omf_text*)> owner(text, api.omf_text_release);
  return result(api.omf_text_data(text));
}
template <class Number>
Result result(Number number) {
  return static_cast<double>(number);
}

}  // namespace addon
