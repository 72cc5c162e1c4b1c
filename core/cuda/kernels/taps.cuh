// The taps that one point of a resampling has along one axis of the data.
#pragma once
#include "common.cuh"

template <class Weight>
struct TapsOf {
  const i32* indices;
  const Weight* weights;
  i64 count;
  i64 index_step;
  i64 weight_step;
  i64 size;  // of the data's axis, as the stride
  i64 stride;
  // If they are computed.
  i32 held_indices[4];
  Weight held_weights[4];

  template <bool kHeld>
  DEVICE i32 index(i64 tap) const {
    return kHeld ? held_indices[tap] : indices[tap * index_step];
  }
  template <bool kHeld>
  DEVICE Weight weight(i64 tap) const {
    return kHeld ? held_weights[tap] : weights[tap * weight_step];
  }
};
