// The one exception type of the engine.
#include "base/error.h"

#include <utility>

namespace omnifer {

Error::Error(Code code, std::string message) : code_(code), message_(std::move(message)) {}

const char* Error::what() const noexcept { return message_.c_str(); }

void raise_error(Code code, std::string message) { throw Error(code, std::move(message)); }

}  // namespace omnifer
