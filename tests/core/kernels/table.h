// The differential tests: every case on every target. A test is named <target>.<case>, such as
// cuda.matmul_thin_float16.
#pragma once

#include "runtime/device.h"
#include "support/formula.h"
#include "support/scene.h"

namespace omnifer::test {

// A device in one configuration.
struct Target {
  std::string name;
  // Called before each test. If it throws an Error, the test is skipped with that message.
  std::function<Device&()> open;
  std::function<void()> close = [] {};  // undoes what `open` changed in the process
  int threads = 0;
  bool lacks_tensor_cores = false;  // of a GPU
};

std::vector<Target> all_targets();  // targets.cc
Cases all_cases();                  // table.cc

void add_gpu_targets(std::vector<Target>& targets);

// One for each file of cases.
void add_map_cases(Cases& cases);
void add_row_cases(Cases& cases);
void add_select_cases(Cases& cases);
void add_recurrence_cases(Cases& cases);
void add_fft_cases(Cases& cases);
void add_grouped_cases(Cases& cases);
void add_move_cases(Cases& cases);
void add_matmul_cases(Cases& cases);
void add_window_cases(Cases& cases);
void add_resample_cases(Cases& cases);
void add_attention_cases(Cases& cases);
void add_training_cases(Cases& cases);
void add_tile_cases(Cases& cases);
void add_blocking_cases(Cases& cases);
void add_narrow_cases(Cases& cases);
void add_join_cases(Cases& cases);

// Adds <name>_<type> for each type.
void for_types(Cases& cases, const std::string& name, const std::vector<DType>& types, void (*build)(Scene&, DType));

// A right factor of [columns, blocks, their size] values.
Value block_weight(Scene& scene, DType dtype, const Ints& blocks, bool has_zeros, DType expanded = DType::kFloat32);
// The same, of 4 bits that stand for levels.
Value leveled_weight(Scene& scene, const Ints& blocks, DType expanded);
// Normalises x along those axes, and scales it by an operand of that shape.
Value add_norm_along(Scene& scene, const Value& x, const Ints& axes, const Shape& scales);

// Epilogues that products and convolutions share. Their constants have the product's type.
Epilogue bias_relu(Scene& scene, DType dtype, int64_t channels);
Epilogue bias_gelu(Scene& scene, DType dtype, int64_t channels);
Epilogue bias_residual(Scene& scene, const Value& residual);
Epilogue dequantize(Scene& scene, int64_t channels);  // int32 to float32
Epilogue requantize(Scene& scene, int64_t channels);  // int32 to uint8
Reg gelu(Reg x);

}  // namespace omnifer::test
