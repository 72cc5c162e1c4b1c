// The loader's whole view, for the doctor and the compiler.
#pragma once

#include <memory>

#include "cuda/loader/cures.h"

namespace omnifer::cuda {

// Searches afresh, and looks at cuDNN too. Throws only in a forked child.
std::shared_ptr<const LibraryChoice> survey();

// Why no kernel can be compiled for a GPU that the driver runs; null if they can.
std::optional<Problem> compiling_problem(const Gpu& gpu);

// Calls the library's accessor.
void load(Library library);

// The copy that is or would be loaded. Throws as the library's accessor does if there is none.
FoundLibrary chosen_copy(Library library);

}  // namespace omnifer::cuda
