// Says why a GPU or a library cannot be used, and what to do about it: pure functions of the choice.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cuda/loader/choice.h"

namespace omnifer::cuda {

// Whom a cure is for.
struct Audience {
  std::string language;         // as omf_doctor takes it
  bool in_conda = false;        // a conda environment is active
  std::string download_folder;  // where pip may put libraries for a program outside Python
};

// For this process. Without a language, it goes by the name of the executable.
Audience audience_of(std::string_view language = "");

struct Problem {
  std::string cause;
  std::string cure;  // whole sentences; a command comes last, after "Run: "
};

// Both in one message.
void append(std::string& text, const Problem& problem);

// Why the driver offers no GPU; null if it offers one.
std::optional<Problem> driver_problem(const LibraryChoice& choice);

// Null if the driver can run compiled kernels on the GPU.
std::optional<Problem> running_problem(const LibraryChoice& choice, const Gpu& gpu);

// Null if the GPU can run any model.
std::optional<Problem> gpu_problem(const LibraryChoice& choice, const Gpu& gpu, const Audience& audience);

// Null if a copy was chosen.
std::optional<Problem> library_problem(const LibraryChoice& choice, Library library, const Audience& audience);

// How to get whichever of cuBLASLt and cuDNN the GPU lacks; null if it has both.
std::optional<Problem> optional_libraries(const LibraryChoice& choice, const Gpu& gpu, const Audience& audience);

std::optional<Problem> settings_problem(const LibraryChoice& choice);

// How to replace the chosen copy of a library, which has failed at its work.
std::string replacement_cure(const LibraryChoice& choice, Library library, const Audience& audience);

// What a process is told that was forked after CUDA had started.
Problem fork_problem();

}  // namespace omnifer::cuda
