// The descriptors through which sm_90's copy engine reads a product's factors, in slices that are 128 bytes deep.
#pragma once

#include "cuda/products/product.h"

namespace omnifer::cuda {

// Whether the call's left factor is within the engine's limits.
bool fits_tensor_map(const Product& product, const Call& call, const Extents& extents);

// Appends the 16 words of the left factor's map and those of the weights', for tiles of that size.
void append_tensor_maps(const Product& product, const Call& call, const Extents& extents, int rows, int columns,
                        Ints& words);

}  // namespace omnifer::cuda
