// What a compiled file is made for, and choosing the device of a session that may have one.
#pragma once

#include "generation/layout.h"
#include "session_handles.h"

namespace omnifer::capi {

// A model as a session runs it, or a folder as a generator does.
struct Subject {
  static Subject of_file(const std::string& path);
  static Subject of_bytes(std::span<const std::byte> bytes);
  static Subject of_generator(const std::string& path, const generation::Layout& layout);

  std::string path;           // as the caller gave it
  std::string compiled_path;  // where its compiled file is looked for
  std::function<uint64_t()> fingerprint;
};

// Those options that change the kernels, as words for `omnifer compile`.
std::string settings_words(const omf_options& options);

std::shared_ptr<Device> choose_device(const omf_options& options, const Subject& subject);

}  // namespace omnifer::capi
