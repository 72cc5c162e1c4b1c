// Generated from omnifer.h by `./dev format javascript`.

export const VERSION = "0.1.0";

export const OMF_ABI_VERSION = 2;

export const omf_code = {
  INVALID_ARGUMENT: 1,
  NOT_FOUND: 2,
  INVALID_MODEL: 3,
  UNSUPPORTED: 4,
  DEVICE_ERROR: 5,
  OUT_OF_MEMORY: 6,
  CANCELLED: 7,
  TIMED_OUT: 8,
  INTERNAL: 9,
} as const;
export const omf_dtype = {
  UNDEFINED: 0,
  FLOAT32: 1,
  UINT8: 2,
  INT8: 3,
  UINT16: 4,
  INT16: 5,
  INT32: 6,
  INT64: 7,
  STRING: 8,
  BOOL: 9,
  FLOAT16: 10,
  FLOAT64: 11,
  UINT32: 12,
  UINT64: 13,
  COMPLEX64: 14,
  COMPLEX128: 15,
  BFLOAT16: 16,
  FLOAT8_E4M3FN: 17,
  FLOAT8_E4M3FNUZ: 18,
  FLOAT8_E5M2: 19,
  FLOAT8_E5M2FNUZ: 20,
  UINT4: 21,
  INT4: 22,
  FLOAT4_E2M1FN: 23,
  FLOAT8_E8M0FNU: 24,
  UINT2: 25,
  INT2: 26,
  FLOAT6_E2M3FN: 27,
  FLOAT6_E3M2FN: 28,
} as const;
export const omf_kind = {
  NONE: 0,
  TENSOR: 1,
  SEQUENCE: 2,
  MAP: 3,
} as const;
export const omf_log_level = {
  LOG_DEBUG: 0,
  LOG_INFO: 1,
  LOG_WARNING: 2,
  LOG_ERROR: 3,
  LOG_OFF: 4,
} as const;

export interface Raw {
  omf_abi_version(): number;
  omf_version(): string;
  omf_library_path(): string;
  omf_set_log_level(level: number): void;
  omf_set_log_callback(log: number, user_data: number): void;
  omf_dtype_name(dtype: number): string;
  omf_dtype_bits(dtype: number): number;
  omf_error_create(code: number, message: string): number;
  omf_error_code(error: number): number;
  omf_error_message(error: number): string;
  omf_error_release(error: number): void;
  omf_text_data(text: number): string;
  omf_text_release(text: number): void;
  omf_add_cuda_path(path: string): void;
  omf_devices(): string;
  omf_doctor(language: string): string;
  omf_intake_stream(device: string): number;
  omf_intake_wait(device: string, stream: number | bigint): void;
  omf_value_kind(value: number): number;
  omf_value_share(value: number): number;
  omf_value_release(value: number): void;
  omf_tensor_create(dtype: number, shape: readonly number[], device: string): number;
  omf_tensor_wrap(dtype: number, shape: readonly number[], strides: number, data: number | ArrayBufferView, device: string, release: number, user_data: number): number;
  omf_tensor_copy_to(value: number, device: string): number;
  omf_tensor_copy_from(value: number, source: number): void;
  omf_tensor_dtype(value: number): number;
  omf_tensor_rank(value: number): number;
  omf_tensor_dim(value: number, axis: number): number;
  omf_tensor_stride(value: number, axis: number): number;
  omf_tensor_count(value: number): number;
  omf_tensor_byte_size(value: number): number;
  omf_tensor_device(value: number): string;
  omf_tensor_data(value: number): number;
  omf_tensor_read_only(value: number): number;
  omf_tensor_set_string(value: number, index: number, bytes: Uint8Array): void;
  omf_tensor_string(value: number, index: number): number;
  omf_tensor_string_size(value: number, index: number): number;
  omf_tensor_from_dlpack(managed: number, versioned: number): number;
  omf_tensor_to_dlpack(value: number, versioned: number, stream: number | bigint): number;
  omf_dlpack_release(managed: number, versioned: number): void;
  omf_none_create(): number;
  omf_sequence_create(): number;
  omf_sequence_append(value: number, item: number): void;
  omf_sequence_length(value: number): number;
  omf_sequence_item(value: number, index: number): number;
  omf_map_create(keys: number, values: number): number;
  omf_map_keys(value: number): number;
  omf_map_values(value: number): number;
  omf_options_create(): number;
  omf_options_set_device(options: number, device: string): void;
  omf_options_set_precision(options: number, precision: string): void;
  omf_options_set_threads(options: number, count: number): void;
  omf_options_set_memory_limit(options: number, limit: number | bigint): void;
  omf_options_set_max_concurrent_runs(options: number, count: number): void;
  omf_options_set_optimize(options: number, enabled: number): void;
  omf_options_set_profile(options: number, enabled: number): void;
  omf_options_set_seed(options: number, seed: number | bigint): void;
  omf_options_fix_size(options: number, name: string, value: number | bigint): void;
  omf_options_set_weight(options: number, name: string, value: number, is_optional: number): void;
  omf_options_set_external_data(options: number, location: string, bytes: Uint8Array): void;
  omf_options_set_external_folder(options: number, path: string): void;
  omf_options_add_operator(options: number, domain: string, name: string, shape_rule: number, compute: number, release: number, user_data: number): void;
  omf_options_load_operators(options: number, path: string): void;
  omf_options_set_compiled_file(options: number, path: string): void;
  omf_options_set_compiled_bytes(options: number, bytes: Uint8Array): void;
  omf_options_set_example(options: number, index: number, name: string, value: number): void;
  omf_options_release(options: number): void;
  omf_inspect(path: string): string;
  omf_compile(path: string, gpus: string, file: string, options: number): string;
  omf_session_open(path: string, options: number): number;
  omf_session_open_bytes(bytes: Uint8Array, options: number): number;
  omf_session_device(session: number): string;
  omf_session_input_count(session: number): number;
  omf_session_input(session: number, index: number): number;
  omf_session_output_count(session: number): number;
  omf_session_output(session: number, index: number): number;
  omf_session_metadata_count(session: number): number;
  omf_session_metadata_key(session: number, index: number): string;
  omf_session_metadata_value(session: number, index: number): string;
  omf_session_placement(session: number): string;
  omf_session_statistics(session: number): string;
  omf_session_profile(session: number): string;
  omf_session_trim(session: number): void;
  omf_session_release(session: number): void;
  omf_port_name(port: number): string;
  omf_port_type(port: number): string;
  omf_port_kind(port: number): number;
  omf_port_dtype(port: number): number;
  omf_port_rank(port: number): number;
  omf_port_dim(port: number, axis: number): number;
  omf_port_dim_name(port: number, axis: number): string;
  omf_port_required(port: number): number;
  omf_run_create(session: number): number;
  omf_run_set_input(run: number, name: string, value: number): void;
  omf_run_want_output(run: number, name: string): void;
  omf_run_bind_output(run: number, name: string, value: number): void;
  omf_run_set_output_device(run: number, device: string): void;
  omf_run_set_stream(run: number, stream: number | bigint): void;
  omf_run_set_timeout(run: number, seconds: number): void;
  omf_run_set_poll(run: number, poll: number, user_data: number): void;
  omf_run_execute(run: number): void;
  omf_run_start(run: number): void;
  omf_run_wait(run: number): void;
  omf_run_carry(run: number, output: string, input: string): void;
  omf_run_warm_up(run: number): void;
  omf_run_cancel(run: number): void;
  omf_run_output_count(run: number): number;
  omf_run_output_name(run: number, index: number): string;
  omf_run_output(run: number, index: number): number;
  omf_run_release(run: number): void;
  omf_call_input_count(call: number): number;
  omf_call_output_count(call: number): number;
  omf_call_input_dtype(call: number, index: number): number;
  omf_call_input_rank(call: number, index: number): number;
  omf_call_input_dim(call: number, index: number, axis: number): number;
  omf_call_attribute(call: number, name: string): number;
  omf_call_declare_output(call: number, index: number, dtype: number, shape: readonly number[]): void;
  omf_call_input(call: number, index: number): number;
  omf_call_set_output(call: number, index: number, value: number): void;
  omf_generator_open(path: string, options: number): number;
  omf_generator_device(generator: number): string;
  omf_generator_encode(generator: number, text: string): number;
  omf_generator_decode(generator: number, value: number): string;
  omf_generator_statistics(generator: number): string;
  omf_generator_release(generator: number): void;
  omf_generation_create(generator: number): number;
  omf_generation_add_message(generation: number, role: string, content: string): void;
  omf_generation_set_template_variable(generation: number, name: string, json: string): void;
  omf_generation_set_prompt(generation: number, text: string): void;
  omf_generation_set_tokens(generation: number, value: number): void;
  omf_generation_set_features(generation: number, value: number): void;
  omf_generation_set_max_tokens(generation: number, count: number | bigint): void;
  omf_generation_set_temperature(generation: number, temperature: number): void;
  omf_generation_set_top_k(generation: number, count: number | bigint): void;
  omf_generation_set_top_p(generation: number, share: number): void;
  omf_generation_set_min_p(generation: number, share: number): void;
  omf_generation_set_repetition_penalty(generation: number, penalty: number): void;
  omf_generation_set_seed(generation: number, seed: number | bigint): void;
  omf_generation_add_stop(generation: number, text: string): void;
  omf_generation_set_json_schema(generation: number, json: string): void;
  omf_generation_set_regex(generation: number, pattern: string): void;
  omf_generation_set_log_probabilities(generation: number, enabled: number): void;
  omf_generation_start(generation: number): void;
  omf_generation_prompt(generation: number): number;
  omf_generation_advance(generation: number): void;
  omf_generation_token(generation: number): number;
  omf_generation_text(generation: number): string;
  omf_generation_log_probability(generation: number): number;
  omf_generation_finish_reason(generation: number): string;
  omf_generation_cancel(generation: number): void;
  omf_generation_release(generation: number): void;
}

export type Blocking =
  | "omf_set_log_callback"
  | "omf_add_cuda_path"
  | "omf_devices"
  | "omf_doctor"
  | "omf_intake_stream"
  | "omf_intake_wait"
  | "omf_tensor_create"
  | "omf_tensor_copy_to"
  | "omf_tensor_copy_from"
  | "omf_options_set_weight"
  | "omf_options_load_operators"
  | "omf_inspect"
  | "omf_compile"
  | "omf_session_open"
  | "omf_session_open_bytes"
  | "omf_session_placement"
  | "omf_session_statistics"
  | "omf_session_profile"
  | "omf_session_trim"
  | "omf_run_execute"
  | "omf_run_start"
  | "omf_run_wait"
  | "omf_run_warm_up"
  | "omf_generator_open"
  | "omf_generator_encode"
  | "omf_generator_decode"
  | "omf_generation_start"
  | "omf_generation_advance"

export type Form =
  | "void"
  | "int"
  | "size"
  | "long"
  | "double"
  | "text"
  | "address"
  | "handle"
  | "memory"
  | "bytes"
  | "sizes"
  | "report"

export const SIGNATURES: Record<keyof Raw, [canFail: boolean, result: Form, ...parameters: Form[]]> = {
  omf_abi_version: [false, "int"],
  omf_version: [false, "text"],
  omf_library_path: [false, "text"],
  omf_set_log_level: [false, "void", "int"],
  omf_set_log_callback: [false, "void", "address", "address"],
  omf_dtype_name: [false, "text", "int"],
  omf_dtype_bits: [false, "int", "int"],
  omf_error_create: [false, "address", "int", "text"],
  omf_error_code: [false, "int", "address"],
  omf_error_message: [false, "text", "address"],
  omf_error_release: [false, "void", "address"],
  omf_text_data: [false, "text", "handle"],
  omf_text_release: [false, "void", "handle"],
  omf_add_cuda_path: [true, "void", "text"],
  omf_devices: [true, "report"],
  omf_doctor: [true, "report", "text"],
  omf_intake_stream: [true, "long", "text"],
  omf_intake_wait: [true, "void", "text", "long"],
  omf_value_kind: [false, "int", "handle"],
  omf_value_share: [true, "handle", "handle"],
  omf_value_release: [false, "void", "handle"],
  omf_tensor_create: [true, "handle", "int", "sizes", "text"],
  omf_tensor_wrap: [true, "handle", "int", "sizes", "address", "memory", "text", "address", "address"],
  omf_tensor_copy_to: [true, "handle", "handle", "text"],
  omf_tensor_copy_from: [true, "void", "handle", "handle"],
  omf_tensor_dtype: [false, "int", "handle"],
  omf_tensor_rank: [false, "size", "handle"],
  omf_tensor_dim: [false, "long", "handle", "size"],
  omf_tensor_stride: [false, "long", "handle", "size"],
  omf_tensor_count: [false, "size", "handle"],
  omf_tensor_byte_size: [false, "size", "handle"],
  omf_tensor_device: [false, "text", "handle"],
  omf_tensor_data: [false, "address", "handle"],
  omf_tensor_read_only: [false, "int", "handle"],
  omf_tensor_set_string: [true, "void", "handle", "size", "bytes"],
  omf_tensor_string: [false, "address", "handle", "size"],
  omf_tensor_string_size: [false, "size", "handle", "size"],
  omf_tensor_from_dlpack: [true, "handle", "address", "int"],
  omf_tensor_to_dlpack: [true, "address", "handle", "int", "long"],
  omf_dlpack_release: [false, "void", "address", "int"],
  omf_none_create: [true, "handle"],
  omf_sequence_create: [true, "handle"],
  omf_sequence_append: [true, "void", "handle", "handle"],
  omf_sequence_length: [false, "size", "handle"],
  omf_sequence_item: [true, "handle", "handle", "size"],
  omf_map_create: [true, "handle", "handle", "handle"],
  omf_map_keys: [true, "handle", "handle"],
  omf_map_values: [true, "handle", "handle"],
  omf_options_create: [true, "handle"],
  omf_options_set_device: [true, "void", "handle", "text"],
  omf_options_set_precision: [true, "void", "handle", "text"],
  omf_options_set_threads: [true, "void", "handle", "int"],
  omf_options_set_memory_limit: [true, "void", "handle", "long"],
  omf_options_set_max_concurrent_runs: [true, "void", "handle", "int"],
  omf_options_set_optimize: [true, "void", "handle", "int"],
  omf_options_set_profile: [true, "void", "handle", "int"],
  omf_options_set_seed: [true, "void", "handle", "long"],
  omf_options_fix_size: [true, "void", "handle", "text", "long"],
  omf_options_set_weight: [true, "void", "handle", "text", "handle", "int"],
  omf_options_set_external_data: [true, "void", "handle", "text", "bytes"],
  omf_options_set_external_folder: [true, "void", "handle", "text"],
  omf_options_add_operator: [true, "void", "handle", "text", "text", "address", "address", "address", "address"],
  omf_options_load_operators: [true, "void", "handle", "text"],
  omf_options_set_compiled_file: [true, "void", "handle", "text"],
  omf_options_set_compiled_bytes: [true, "void", "handle", "bytes"],
  omf_options_set_example: [true, "void", "handle", "size", "text", "handle"],
  omf_options_release: [false, "void", "handle"],
  omf_inspect: [true, "report", "text"],
  omf_compile: [true, "report", "text", "text", "text", "handle"],
  omf_session_open: [true, "handle", "text", "handle"],
  omf_session_open_bytes: [true, "handle", "bytes", "handle"],
  omf_session_device: [false, "text", "handle"],
  omf_session_input_count: [false, "size", "handle"],
  omf_session_input: [false, "address", "handle", "size"],
  omf_session_output_count: [false, "size", "handle"],
  omf_session_output: [false, "address", "handle", "size"],
  omf_session_metadata_count: [false, "size", "handle"],
  omf_session_metadata_key: [false, "text", "handle", "size"],
  omf_session_metadata_value: [false, "text", "handle", "size"],
  omf_session_placement: [true, "report", "handle"],
  omf_session_statistics: [true, "report", "handle"],
  omf_session_profile: [true, "report", "handle"],
  omf_session_trim: [true, "void", "handle"],
  omf_session_release: [false, "void", "handle"],
  omf_port_name: [false, "text", "address"],
  omf_port_type: [false, "text", "address"],
  omf_port_kind: [false, "int", "address"],
  omf_port_dtype: [false, "int", "address"],
  omf_port_rank: [false, "int", "address"],
  omf_port_dim: [false, "long", "address", "size"],
  omf_port_dim_name: [false, "text", "address", "size"],
  omf_port_required: [false, "int", "address"],
  omf_run_create: [true, "handle", "handle"],
  omf_run_set_input: [true, "void", "handle", "text", "handle"],
  omf_run_want_output: [true, "void", "handle", "text"],
  omf_run_bind_output: [true, "void", "handle", "text", "handle"],
  omf_run_set_output_device: [true, "void", "handle", "text"],
  omf_run_set_stream: [true, "void", "handle", "long"],
  omf_run_set_timeout: [true, "void", "handle", "double"],
  omf_run_set_poll: [true, "void", "handle", "address", "address"],
  omf_run_execute: [true, "void", "handle"],
  omf_run_start: [true, "void", "handle"],
  omf_run_wait: [true, "void", "handle"],
  omf_run_carry: [true, "void", "handle", "text", "text"],
  omf_run_warm_up: [true, "void", "handle"],
  omf_run_cancel: [false, "void", "handle"],
  omf_run_output_count: [false, "size", "handle"],
  omf_run_output_name: [false, "text", "handle", "size"],
  omf_run_output: [true, "handle", "handle", "size"],
  omf_run_release: [false, "void", "handle"],
  omf_call_input_count: [false, "size", "address"],
  omf_call_output_count: [false, "size", "address"],
  omf_call_input_dtype: [false, "int", "address", "size"],
  omf_call_input_rank: [false, "size", "address", "size"],
  omf_call_input_dim: [false, "long", "address", "size", "size"],
  omf_call_attribute: [true, "handle", "address", "text"],
  omf_call_declare_output: [true, "void", "address", "size", "int", "sizes"],
  omf_call_input: [true, "handle", "address", "size"],
  omf_call_set_output: [true, "void", "address", "size", "handle"],
  omf_generator_open: [true, "handle", "text", "handle"],
  omf_generator_device: [false, "text", "handle"],
  omf_generator_encode: [true, "handle", "handle", "text"],
  omf_generator_decode: [true, "report", "handle", "handle"],
  omf_generator_statistics: [true, "report", "handle"],
  omf_generator_release: [false, "void", "handle"],
  omf_generation_create: [true, "handle", "handle"],
  omf_generation_add_message: [true, "void", "handle", "text", "text"],
  omf_generation_set_template_variable: [true, "void", "handle", "text", "text"],
  omf_generation_set_prompt: [true, "void", "handle", "text"],
  omf_generation_set_tokens: [true, "void", "handle", "handle"],
  omf_generation_set_features: [true, "void", "handle", "handle"],
  omf_generation_set_max_tokens: [true, "void", "handle", "long"],
  omf_generation_set_temperature: [true, "void", "handle", "double"],
  omf_generation_set_top_k: [true, "void", "handle", "long"],
  omf_generation_set_top_p: [true, "void", "handle", "double"],
  omf_generation_set_min_p: [true, "void", "handle", "double"],
  omf_generation_set_repetition_penalty: [true, "void", "handle", "double"],
  omf_generation_set_seed: [true, "void", "handle", "long"],
  omf_generation_add_stop: [true, "void", "handle", "text"],
  omf_generation_set_json_schema: [true, "void", "handle", "text"],
  omf_generation_set_regex: [true, "void", "handle", "text"],
  omf_generation_set_log_probabilities: [true, "void", "handle", "int"],
  omf_generation_start: [true, "void", "handle"],
  omf_generation_prompt: [true, "handle", "handle"],
  omf_generation_advance: [true, "void", "handle"],
  omf_generation_token: [false, "long", "handle"],
  omf_generation_text: [false, "text", "handle"],
  omf_generation_log_probability: [false, "double", "handle"],
  omf_generation_finish_reason: [false, "text", "handle"],
  omf_generation_cancel: [false, "void", "handle"],
  omf_generation_release: [false, "void", "handle"],
};
