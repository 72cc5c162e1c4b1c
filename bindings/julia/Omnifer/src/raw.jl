# Generated from omnifer.h by `./dev format julia`.
module Raw

# Its path, which is set before the first call.
global libomnifer::String = ""

const OMF_ABI_VERSION = 2

struct omf_error end
struct omf_text end
struct omf_value end
struct omf_options end
struct omf_session end
struct omf_port end
struct omf_run end
struct omf_call end
struct omf_generator end
struct omf_generation end

@enum omf_code::Cint begin
    OMF_INVALID_ARGUMENT = 1
    OMF_NOT_FOUND = 2
    OMF_INVALID_MODEL = 3
    OMF_UNSUPPORTED = 4
    OMF_DEVICE_ERROR = 5
    OMF_OUT_OF_MEMORY = 6
    OMF_CANCELLED = 7
    OMF_TIMED_OUT = 8
    OMF_INTERNAL = 9
end
@enum omf_dtype::Cint begin
    OMF_UNDEFINED = 0
    OMF_FLOAT32 = 1
    OMF_UINT8 = 2
    OMF_INT8 = 3
    OMF_UINT16 = 4
    OMF_INT16 = 5
    OMF_INT32 = 6
    OMF_INT64 = 7
    OMF_STRING = 8
    OMF_BOOL = 9
    OMF_FLOAT16 = 10
    OMF_FLOAT64 = 11
    OMF_UINT32 = 12
    OMF_UINT64 = 13
    OMF_COMPLEX64 = 14
    OMF_COMPLEX128 = 15
    OMF_BFLOAT16 = 16
    OMF_FLOAT8_E4M3FN = 17
    OMF_FLOAT8_E4M3FNUZ = 18
    OMF_FLOAT8_E5M2 = 19
    OMF_FLOAT8_E5M2FNUZ = 20
    OMF_UINT4 = 21
    OMF_INT4 = 22
    OMF_FLOAT4_E2M1FN = 23
    OMF_FLOAT8_E8M0FNU = 24
    OMF_UINT2 = 25
    OMF_INT2 = 26
    OMF_FLOAT6_E2M3FN = 27
    OMF_FLOAT6_E3M2FN = 28
end
@enum omf_kind::Cint begin
    OMF_NONE = 0
    OMF_TENSOR = 1
    OMF_SEQUENCE = 2
    OMF_MAP = 3
end
@enum omf_log_level::Cint begin
    OMF_LOG_DEBUG = 0
    OMF_LOG_INFO = 1
    OMF_LOG_WARNING = 2
    OMF_LOG_ERROR = 3
    OMF_LOG_OFF = 4
end

omf_abi_version() = @ccall libomnifer.omf_abi_version()::Cint
omf_version() = @ccall libomnifer.omf_version()::Ptr{UInt8}
omf_library_path() = @ccall libomnifer.omf_library_path()::Ptr{UInt8}
omf_set_log_level(level) = @ccall libomnifer.omf_set_log_level(level::omf_log_level)::Cvoid
omf_set_log_callback(log, user_data) = @ccall gc_safe=true libomnifer.omf_set_log_callback(log::Ptr{Cvoid}, user_data::Ptr{Cvoid})::Cvoid
omf_dtype_name(dtype) = @ccall libomnifer.omf_dtype_name(dtype::omf_dtype)::Ptr{UInt8}
omf_dtype_bits(dtype) = @ccall libomnifer.omf_dtype_bits(dtype::omf_dtype)::Cint
omf_error_create(code, message) = @ccall libomnifer.omf_error_create(code::omf_code, message::Cstring)::Ptr{omf_error}
omf_error_code(error) = @ccall libomnifer.omf_error_code(error::Ptr{omf_error})::omf_code
omf_error_message(error) = @ccall libomnifer.omf_error_message(error::Ptr{omf_error})::Ptr{UInt8}
omf_error_release(error) = @ccall libomnifer.omf_error_release(error::Ptr{omf_error})::Cvoid
omf_text_data(text) = @ccall libomnifer.omf_text_data(text::Ptr{omf_text})::Ptr{UInt8}
omf_text_release(text) = @ccall libomnifer.omf_text_release(text::Ptr{omf_text})::Cvoid
omf_add_cuda_path(path) = @ccall gc_safe=true libomnifer.omf_add_cuda_path(path::Cstring)::Ptr{omf_error}
omf_devices(out) = @ccall gc_safe=true libomnifer.omf_devices(out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_doctor(language, out) = @ccall gc_safe=true libomnifer.omf_doctor(language::Cstring, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_intake_stream(device, out) = @ccall gc_safe=true libomnifer.omf_intake_stream(device::Cstring, out::Ptr{UInt64})::Ptr{omf_error}
omf_intake_wait(device, stream) = @ccall gc_safe=true libomnifer.omf_intake_wait(device::Cstring, stream::UInt64)::Ptr{omf_error}
omf_value_kind(value) = @ccall libomnifer.omf_value_kind(value::Ptr{omf_value})::omf_kind
omf_value_share(value, out) = @ccall libomnifer.omf_value_share(value::Ptr{omf_value}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_value_release(value) = @ccall libomnifer.omf_value_release(value::Ptr{omf_value})::Cvoid
omf_tensor_create(dtype, shape, rank, device, out) = @ccall gc_safe=true libomnifer.omf_tensor_create(dtype::omf_dtype, shape::Ptr{Int64}, rank::Csize_t, device::Cstring, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_tensor_wrap(dtype, shape, rank, strides, data, device, release, user_data, out) = @ccall libomnifer.omf_tensor_wrap(dtype::omf_dtype, shape::Ptr{Int64}, rank::Csize_t, strides::Ptr{Int64}, data::Ptr{Cvoid}, device::Cstring, release::Ptr{Cvoid}, user_data::Ptr{Cvoid}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_tensor_copy_to(value, device, out) = @ccall gc_safe=true libomnifer.omf_tensor_copy_to(value::Ptr{omf_value}, device::Cstring, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_tensor_copy_from(value, source) = @ccall gc_safe=true libomnifer.omf_tensor_copy_from(value::Ptr{omf_value}, source::Ptr{omf_value})::Ptr{omf_error}
omf_tensor_dtype(value) = @ccall libomnifer.omf_tensor_dtype(value::Ptr{omf_value})::omf_dtype
omf_tensor_rank(value) = @ccall libomnifer.omf_tensor_rank(value::Ptr{omf_value})::Csize_t
omf_tensor_dim(value, axis) = @ccall libomnifer.omf_tensor_dim(value::Ptr{omf_value}, axis::Csize_t)::Int64
omf_tensor_stride(value, axis) = @ccall libomnifer.omf_tensor_stride(value::Ptr{omf_value}, axis::Csize_t)::Int64
omf_tensor_count(value) = @ccall libomnifer.omf_tensor_count(value::Ptr{omf_value})::Csize_t
omf_tensor_byte_size(value) = @ccall libomnifer.omf_tensor_byte_size(value::Ptr{omf_value})::Csize_t
omf_tensor_device(value) = @ccall libomnifer.omf_tensor_device(value::Ptr{omf_value})::Ptr{UInt8}
omf_tensor_data(value) = @ccall libomnifer.omf_tensor_data(value::Ptr{omf_value})::Ptr{Cvoid}
omf_tensor_read_only(value) = @ccall libomnifer.omf_tensor_read_only(value::Ptr{omf_value})::Cint
omf_tensor_set_string(value, index, bytes, size) = @ccall libomnifer.omf_tensor_set_string(value::Ptr{omf_value}, index::Csize_t, bytes::Ptr{UInt8}, size::Csize_t)::Ptr{omf_error}
omf_tensor_string(value, index) = @ccall libomnifer.omf_tensor_string(value::Ptr{omf_value}, index::Csize_t)::Ptr{UInt8}
omf_tensor_string_size(value, index) = @ccall libomnifer.omf_tensor_string_size(value::Ptr{omf_value}, index::Csize_t)::Csize_t
omf_tensor_from_dlpack(managed, versioned, out) = @ccall libomnifer.omf_tensor_from_dlpack(managed::Ptr{Cvoid}, versioned::Cint, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_tensor_to_dlpack(value, versioned, stream, out) = @ccall libomnifer.omf_tensor_to_dlpack(value::Ptr{omf_value}, versioned::Cint, stream::UInt64, out::Ptr{Ptr{Cvoid}})::Ptr{omf_error}
omf_dlpack_release(managed, versioned) = @ccall libomnifer.omf_dlpack_release(managed::Ptr{Cvoid}, versioned::Cint)::Cvoid
omf_none_create(out) = @ccall libomnifer.omf_none_create(out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_sequence_create(out) = @ccall libomnifer.omf_sequence_create(out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_sequence_append(value, item) = @ccall libomnifer.omf_sequence_append(value::Ptr{omf_value}, item::Ptr{omf_value})::Ptr{omf_error}
omf_sequence_length(value) = @ccall libomnifer.omf_sequence_length(value::Ptr{omf_value})::Csize_t
omf_sequence_item(value, index, out) = @ccall libomnifer.omf_sequence_item(value::Ptr{omf_value}, index::Csize_t, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_map_create(keys, values, out) = @ccall libomnifer.omf_map_create(keys::Ptr{omf_value}, values::Ptr{omf_value}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_map_keys(value, out) = @ccall libomnifer.omf_map_keys(value::Ptr{omf_value}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_map_values(value, out) = @ccall libomnifer.omf_map_values(value::Ptr{omf_value}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_options_create(out) = @ccall libomnifer.omf_options_create(out::Ptr{Ptr{omf_options}})::Ptr{omf_error}
omf_options_set_device(options, device) = @ccall libomnifer.omf_options_set_device(options::Ptr{omf_options}, device::Cstring)::Ptr{omf_error}
omf_options_set_precision(options, precision) = @ccall libomnifer.omf_options_set_precision(options::Ptr{omf_options}, precision::Cstring)::Ptr{omf_error}
omf_options_set_threads(options, count) = @ccall libomnifer.omf_options_set_threads(options::Ptr{omf_options}, count::Cint)::Ptr{omf_error}
omf_options_set_memory_limit(options, limit) = @ccall libomnifer.omf_options_set_memory_limit(options::Ptr{omf_options}, limit::UInt64)::Ptr{omf_error}
omf_options_set_max_concurrent_runs(options, count) = @ccall libomnifer.omf_options_set_max_concurrent_runs(options::Ptr{omf_options}, count::Cint)::Ptr{omf_error}
omf_options_set_optimize(options, enabled) = @ccall libomnifer.omf_options_set_optimize(options::Ptr{omf_options}, enabled::Cint)::Ptr{omf_error}
omf_options_set_profile(options, enabled) = @ccall libomnifer.omf_options_set_profile(options::Ptr{omf_options}, enabled::Cint)::Ptr{omf_error}
omf_options_set_seed(options, seed) = @ccall libomnifer.omf_options_set_seed(options::Ptr{omf_options}, seed::UInt64)::Ptr{omf_error}
omf_options_fix_size(options, name, value) = @ccall libomnifer.omf_options_fix_size(options::Ptr{omf_options}, name::Cstring, value::Int64)::Ptr{omf_error}
omf_options_set_weight(options, name, value, is_optional) = @ccall gc_safe=true libomnifer.omf_options_set_weight(options::Ptr{omf_options}, name::Cstring, value::Ptr{omf_value}, is_optional::Cint)::Ptr{omf_error}
omf_options_set_external_data(options, location, bytes, size) = @ccall libomnifer.omf_options_set_external_data(options::Ptr{omf_options}, location::Cstring, bytes::Ptr{Cvoid}, size::Csize_t)::Ptr{omf_error}
omf_options_set_external_folder(options, path) = @ccall libomnifer.omf_options_set_external_folder(options::Ptr{omf_options}, path::Cstring)::Ptr{omf_error}
omf_options_add_operator(options, domain, name, shape_rule, compute, release, user_data) = @ccall libomnifer.omf_options_add_operator(options::Ptr{omf_options}, domain::Cstring, name::Cstring, shape_rule::Ptr{Cvoid}, compute::Ptr{Cvoid}, release::Ptr{Cvoid}, user_data::Ptr{Cvoid})::Ptr{omf_error}
omf_options_load_operators(options, path) = @ccall gc_safe=true libomnifer.omf_options_load_operators(options::Ptr{omf_options}, path::Cstring)::Ptr{omf_error}
omf_options_set_compiled_file(options, path) = @ccall libomnifer.omf_options_set_compiled_file(options::Ptr{omf_options}, path::Cstring)::Ptr{omf_error}
omf_options_set_compiled_bytes(options, bytes, size) = @ccall libomnifer.omf_options_set_compiled_bytes(options::Ptr{omf_options}, bytes::Ptr{Cvoid}, size::Csize_t)::Ptr{omf_error}
omf_options_set_example(options, index, name, value) = @ccall libomnifer.omf_options_set_example(options::Ptr{omf_options}, index::Csize_t, name::Cstring, value::Ptr{omf_value})::Ptr{omf_error}
omf_options_release(options) = @ccall libomnifer.omf_options_release(options::Ptr{omf_options})::Cvoid
omf_inspect(path, out) = @ccall gc_safe=true libomnifer.omf_inspect(path::Cstring, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_compile(path, gpus, file, options, out) = @ccall gc_safe=true libomnifer.omf_compile(path::Cstring, gpus::Cstring, file::Cstring, options::Ptr{omf_options}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_session_open(path, options, out) = @ccall gc_safe=true libomnifer.omf_session_open(path::Cstring, options::Ptr{omf_options}, out::Ptr{Ptr{omf_session}})::Ptr{omf_error}
omf_session_open_bytes(bytes, size, options, out) = @ccall gc_safe=true libomnifer.omf_session_open_bytes(bytes::Ptr{Cvoid}, size::Csize_t, options::Ptr{omf_options}, out::Ptr{Ptr{omf_session}})::Ptr{omf_error}
omf_session_device(session) = @ccall libomnifer.omf_session_device(session::Ptr{omf_session})::Ptr{UInt8}
omf_session_input_count(session) = @ccall libomnifer.omf_session_input_count(session::Ptr{omf_session})::Csize_t
omf_session_input(session, index) = @ccall libomnifer.omf_session_input(session::Ptr{omf_session}, index::Csize_t)::Ptr{omf_port}
omf_session_output_count(session) = @ccall libomnifer.omf_session_output_count(session::Ptr{omf_session})::Csize_t
omf_session_output(session, index) = @ccall libomnifer.omf_session_output(session::Ptr{omf_session}, index::Csize_t)::Ptr{omf_port}
omf_session_metadata_count(session) = @ccall libomnifer.omf_session_metadata_count(session::Ptr{omf_session})::Csize_t
omf_session_metadata_key(session, index) = @ccall libomnifer.omf_session_metadata_key(session::Ptr{omf_session}, index::Csize_t)::Ptr{UInt8}
omf_session_metadata_value(session, index) = @ccall libomnifer.omf_session_metadata_value(session::Ptr{omf_session}, index::Csize_t)::Ptr{UInt8}
omf_session_placement(session, out) = @ccall gc_safe=true libomnifer.omf_session_placement(session::Ptr{omf_session}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_session_statistics(session, out) = @ccall gc_safe=true libomnifer.omf_session_statistics(session::Ptr{omf_session}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_session_profile(session, out) = @ccall gc_safe=true libomnifer.omf_session_profile(session::Ptr{omf_session}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_session_trim(session) = @ccall gc_safe=true libomnifer.omf_session_trim(session::Ptr{omf_session})::Ptr{omf_error}
omf_session_release(session) = @ccall libomnifer.omf_session_release(session::Ptr{omf_session})::Cvoid
omf_port_name(port) = @ccall libomnifer.omf_port_name(port::Ptr{omf_port})::Ptr{UInt8}
omf_port_type(port) = @ccall libomnifer.omf_port_type(port::Ptr{omf_port})::Ptr{UInt8}
omf_port_kind(port) = @ccall libomnifer.omf_port_kind(port::Ptr{omf_port})::omf_kind
omf_port_dtype(port) = @ccall libomnifer.omf_port_dtype(port::Ptr{omf_port})::omf_dtype
omf_port_rank(port) = @ccall libomnifer.omf_port_rank(port::Ptr{omf_port})::Cint
omf_port_dim(port, axis) = @ccall libomnifer.omf_port_dim(port::Ptr{omf_port}, axis::Csize_t)::Int64
omf_port_dim_name(port, axis) = @ccall libomnifer.omf_port_dim_name(port::Ptr{omf_port}, axis::Csize_t)::Ptr{UInt8}
omf_port_required(port) = @ccall libomnifer.omf_port_required(port::Ptr{omf_port})::Cint
omf_run_create(session, out) = @ccall libomnifer.omf_run_create(session::Ptr{omf_session}, out::Ptr{Ptr{omf_run}})::Ptr{omf_error}
omf_run_set_input(run, name, value) = @ccall libomnifer.omf_run_set_input(run::Ptr{omf_run}, name::Cstring, value::Ptr{omf_value})::Ptr{omf_error}
omf_run_want_output(run, name) = @ccall libomnifer.omf_run_want_output(run::Ptr{omf_run}, name::Cstring)::Ptr{omf_error}
omf_run_bind_output(run, name, value) = @ccall libomnifer.omf_run_bind_output(run::Ptr{omf_run}, name::Cstring, value::Ptr{omf_value})::Ptr{omf_error}
omf_run_set_output_device(run, device) = @ccall libomnifer.omf_run_set_output_device(run::Ptr{omf_run}, device::Cstring)::Ptr{omf_error}
omf_run_set_stream(run, stream) = @ccall libomnifer.omf_run_set_stream(run::Ptr{omf_run}, stream::UInt64)::Ptr{omf_error}
omf_run_set_timeout(run, seconds) = @ccall libomnifer.omf_run_set_timeout(run::Ptr{omf_run}, seconds::Cdouble)::Ptr{omf_error}
omf_run_set_poll(run, poll, user_data) = @ccall libomnifer.omf_run_set_poll(run::Ptr{omf_run}, poll::Ptr{Cvoid}, user_data::Ptr{Cvoid})::Ptr{omf_error}
omf_run_execute(run) = @ccall gc_safe=true libomnifer.omf_run_execute(run::Ptr{omf_run})::Ptr{omf_error}
omf_run_start(run) = @ccall gc_safe=true libomnifer.omf_run_start(run::Ptr{omf_run})::Ptr{omf_error}
omf_run_wait(run) = @ccall gc_safe=true libomnifer.omf_run_wait(run::Ptr{omf_run})::Ptr{omf_error}
omf_run_carry(run, output, input) = @ccall libomnifer.omf_run_carry(run::Ptr{omf_run}, output::Cstring, input::Cstring)::Ptr{omf_error}
omf_run_warm_up(run) = @ccall gc_safe=true libomnifer.omf_run_warm_up(run::Ptr{omf_run})::Ptr{omf_error}
omf_run_cancel(run) = @ccall libomnifer.omf_run_cancel(run::Ptr{omf_run})::Cvoid
omf_run_output_count(run) = @ccall libomnifer.omf_run_output_count(run::Ptr{omf_run})::Csize_t
omf_run_output_name(run, index) = @ccall libomnifer.omf_run_output_name(run::Ptr{omf_run}, index::Csize_t)::Ptr{UInt8}
omf_run_output(run, index, out) = @ccall libomnifer.omf_run_output(run::Ptr{omf_run}, index::Csize_t, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_run_release(run) = @ccall libomnifer.omf_run_release(run::Ptr{omf_run})::Cvoid
omf_call_input_count(call) = @ccall libomnifer.omf_call_input_count(call::Ptr{omf_call})::Csize_t
omf_call_output_count(call) = @ccall libomnifer.omf_call_output_count(call::Ptr{omf_call})::Csize_t
omf_call_input_dtype(call, index) = @ccall libomnifer.omf_call_input_dtype(call::Ptr{omf_call}, index::Csize_t)::omf_dtype
omf_call_input_rank(call, index) = @ccall libomnifer.omf_call_input_rank(call::Ptr{omf_call}, index::Csize_t)::Csize_t
omf_call_input_dim(call, index, axis) = @ccall libomnifer.omf_call_input_dim(call::Ptr{omf_call}, index::Csize_t, axis::Csize_t)::Int64
omf_call_attribute(call, name, out) = @ccall libomnifer.omf_call_attribute(call::Ptr{omf_call}, name::Cstring, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_call_declare_output(call, index, dtype, shape, rank) = @ccall libomnifer.omf_call_declare_output(call::Ptr{omf_call}, index::Csize_t, dtype::omf_dtype, shape::Ptr{Int64}, rank::Csize_t)::Ptr{omf_error}
omf_call_input(call, index, out) = @ccall libomnifer.omf_call_input(call::Ptr{omf_call}, index::Csize_t, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_call_set_output(call, index, value) = @ccall libomnifer.omf_call_set_output(call::Ptr{omf_call}, index::Csize_t, value::Ptr{omf_value})::Ptr{omf_error}
omf_generator_open(path, options, out) = @ccall gc_safe=true libomnifer.omf_generator_open(path::Cstring, options::Ptr{omf_options}, out::Ptr{Ptr{omf_generator}})::Ptr{omf_error}
omf_generator_device(generator) = @ccall libomnifer.omf_generator_device(generator::Ptr{omf_generator})::Ptr{UInt8}
omf_generator_encode(generator, text, out) = @ccall gc_safe=true libomnifer.omf_generator_encode(generator::Ptr{omf_generator}, text::Cstring, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_generator_decode(generator, value, out) = @ccall gc_safe=true libomnifer.omf_generator_decode(generator::Ptr{omf_generator}, value::Ptr{omf_value}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_generator_statistics(generator, out) = @ccall libomnifer.omf_generator_statistics(generator::Ptr{omf_generator}, out::Ptr{Ptr{omf_text}})::Ptr{omf_error}
omf_generator_release(generator) = @ccall libomnifer.omf_generator_release(generator::Ptr{omf_generator})::Cvoid
omf_generation_create(generator, out) = @ccall libomnifer.omf_generation_create(generator::Ptr{omf_generator}, out::Ptr{Ptr{omf_generation}})::Ptr{omf_error}
omf_generation_add_message(generation, role, content) = @ccall libomnifer.omf_generation_add_message(generation::Ptr{omf_generation}, role::Cstring, content::Cstring)::Ptr{omf_error}
omf_generation_set_template_variable(generation, name, json) = @ccall libomnifer.omf_generation_set_template_variable(generation::Ptr{omf_generation}, name::Cstring, json::Cstring)::Ptr{omf_error}
omf_generation_set_prompt(generation, text) = @ccall libomnifer.omf_generation_set_prompt(generation::Ptr{omf_generation}, text::Cstring)::Ptr{omf_error}
omf_generation_set_tokens(generation, value) = @ccall libomnifer.omf_generation_set_tokens(generation::Ptr{omf_generation}, value::Ptr{omf_value})::Ptr{omf_error}
omf_generation_set_features(generation, value) = @ccall libomnifer.omf_generation_set_features(generation::Ptr{omf_generation}, value::Ptr{omf_value})::Ptr{omf_error}
omf_generation_set_max_tokens(generation, count) = @ccall libomnifer.omf_generation_set_max_tokens(generation::Ptr{omf_generation}, count::Int64)::Ptr{omf_error}
omf_generation_set_temperature(generation, temperature) = @ccall libomnifer.omf_generation_set_temperature(generation::Ptr{omf_generation}, temperature::Cdouble)::Ptr{omf_error}
omf_generation_set_top_k(generation, count) = @ccall libomnifer.omf_generation_set_top_k(generation::Ptr{omf_generation}, count::Int64)::Ptr{omf_error}
omf_generation_set_top_p(generation, share) = @ccall libomnifer.omf_generation_set_top_p(generation::Ptr{omf_generation}, share::Cdouble)::Ptr{omf_error}
omf_generation_set_min_p(generation, share) = @ccall libomnifer.omf_generation_set_min_p(generation::Ptr{omf_generation}, share::Cdouble)::Ptr{omf_error}
omf_generation_set_repetition_penalty(generation, penalty) = @ccall libomnifer.omf_generation_set_repetition_penalty(generation::Ptr{omf_generation}, penalty::Cdouble)::Ptr{omf_error}
omf_generation_set_seed(generation, seed) = @ccall libomnifer.omf_generation_set_seed(generation::Ptr{omf_generation}, seed::UInt64)::Ptr{omf_error}
omf_generation_add_stop(generation, text) = @ccall libomnifer.omf_generation_add_stop(generation::Ptr{omf_generation}, text::Cstring)::Ptr{omf_error}
omf_generation_set_json_schema(generation, json) = @ccall libomnifer.omf_generation_set_json_schema(generation::Ptr{omf_generation}, json::Cstring)::Ptr{omf_error}
omf_generation_set_regex(generation, pattern) = @ccall libomnifer.omf_generation_set_regex(generation::Ptr{omf_generation}, pattern::Cstring)::Ptr{omf_error}
omf_generation_set_log_probabilities(generation, enabled) = @ccall libomnifer.omf_generation_set_log_probabilities(generation::Ptr{omf_generation}, enabled::Cint)::Ptr{omf_error}
omf_generation_start(generation) = @ccall gc_safe=true libomnifer.omf_generation_start(generation::Ptr{omf_generation})::Ptr{omf_error}
omf_generation_prompt(generation, out) = @ccall libomnifer.omf_generation_prompt(generation::Ptr{omf_generation}, out::Ptr{Ptr{omf_value}})::Ptr{omf_error}
omf_generation_advance(generation) = @ccall gc_safe=true libomnifer.omf_generation_advance(generation::Ptr{omf_generation})::Ptr{omf_error}
omf_generation_token(generation) = @ccall libomnifer.omf_generation_token(generation::Ptr{omf_generation})::Int64
omf_generation_text(generation) = @ccall libomnifer.omf_generation_text(generation::Ptr{omf_generation})::Ptr{UInt8}
omf_generation_log_probability(generation) = @ccall libomnifer.omf_generation_log_probability(generation::Ptr{omf_generation})::Cdouble
omf_generation_finish_reason(generation) = @ccall libomnifer.omf_generation_finish_reason(generation::Ptr{omf_generation})::Ptr{UInt8}
omf_generation_cancel(generation) = @ccall libomnifer.omf_generation_cancel(generation::Ptr{omf_generation})::Cvoid
omf_generation_release(generation) = @ccall libomnifer.omf_generation_release(generation::Ptr{omf_generation})::Cvoid

export OMF_ABI_VERSION
export omf_error
export omf_text
export omf_value
export omf_options
export omf_session
export omf_port
export omf_run
export omf_call
export omf_generator
export omf_generation
export omf_code
export OMF_INVALID_ARGUMENT
export OMF_NOT_FOUND
export OMF_INVALID_MODEL
export OMF_UNSUPPORTED
export OMF_DEVICE_ERROR
export OMF_OUT_OF_MEMORY
export OMF_CANCELLED
export OMF_TIMED_OUT
export OMF_INTERNAL
export omf_dtype
export OMF_UNDEFINED
export OMF_FLOAT32
export OMF_UINT8
export OMF_INT8
export OMF_UINT16
export OMF_INT16
export OMF_INT32
export OMF_INT64
export OMF_STRING
export OMF_BOOL
export OMF_FLOAT16
export OMF_FLOAT64
export OMF_UINT32
export OMF_UINT64
export OMF_COMPLEX64
export OMF_COMPLEX128
export OMF_BFLOAT16
export OMF_FLOAT8_E4M3FN
export OMF_FLOAT8_E4M3FNUZ
export OMF_FLOAT8_E5M2
export OMF_FLOAT8_E5M2FNUZ
export OMF_UINT4
export OMF_INT4
export OMF_FLOAT4_E2M1FN
export OMF_FLOAT8_E8M0FNU
export OMF_UINT2
export OMF_INT2
export OMF_FLOAT6_E2M3FN
export OMF_FLOAT6_E3M2FN
export omf_kind
export OMF_NONE
export OMF_TENSOR
export OMF_SEQUENCE
export OMF_MAP
export omf_log_level
export OMF_LOG_DEBUG
export OMF_LOG_INFO
export OMF_LOG_WARNING
export OMF_LOG_ERROR
export OMF_LOG_OFF
export omf_abi_version
export omf_version
export omf_library_path
export omf_set_log_level
export omf_set_log_callback
export omf_dtype_name
export omf_dtype_bits
export omf_error_create
export omf_error_code
export omf_error_message
export omf_error_release
export omf_text_data
export omf_text_release
export omf_add_cuda_path
export omf_devices
export omf_doctor
export omf_intake_stream
export omf_intake_wait
export omf_value_kind
export omf_value_share
export omf_value_release
export omf_tensor_create
export omf_tensor_wrap
export omf_tensor_copy_to
export omf_tensor_copy_from
export omf_tensor_dtype
export omf_tensor_rank
export omf_tensor_dim
export omf_tensor_stride
export omf_tensor_count
export omf_tensor_byte_size
export omf_tensor_device
export omf_tensor_data
export omf_tensor_read_only
export omf_tensor_set_string
export omf_tensor_string
export omf_tensor_string_size
export omf_tensor_from_dlpack
export omf_tensor_to_dlpack
export omf_dlpack_release
export omf_none_create
export omf_sequence_create
export omf_sequence_append
export omf_sequence_length
export omf_sequence_item
export omf_map_create
export omf_map_keys
export omf_map_values
export omf_options_create
export omf_options_set_device
export omf_options_set_precision
export omf_options_set_threads
export omf_options_set_memory_limit
export omf_options_set_max_concurrent_runs
export omf_options_set_optimize
export omf_options_set_profile
export omf_options_set_seed
export omf_options_fix_size
export omf_options_set_weight
export omf_options_set_external_data
export omf_options_set_external_folder
export omf_options_add_operator
export omf_options_load_operators
export omf_options_set_compiled_file
export omf_options_set_compiled_bytes
export omf_options_set_example
export omf_options_release
export omf_inspect
export omf_compile
export omf_session_open
export omf_session_open_bytes
export omf_session_device
export omf_session_input_count
export omf_session_input
export omf_session_output_count
export omf_session_output
export omf_session_metadata_count
export omf_session_metadata_key
export omf_session_metadata_value
export omf_session_placement
export omf_session_statistics
export omf_session_profile
export omf_session_trim
export omf_session_release
export omf_port_name
export omf_port_type
export omf_port_kind
export omf_port_dtype
export omf_port_rank
export omf_port_dim
export omf_port_dim_name
export omf_port_required
export omf_run_create
export omf_run_set_input
export omf_run_want_output
export omf_run_bind_output
export omf_run_set_output_device
export omf_run_set_stream
export omf_run_set_timeout
export omf_run_set_poll
export omf_run_execute
export omf_run_start
export omf_run_wait
export omf_run_carry
export omf_run_warm_up
export omf_run_cancel
export omf_run_output_count
export omf_run_output_name
export omf_run_output
export omf_run_release
export omf_call_input_count
export omf_call_output_count
export omf_call_input_dtype
export omf_call_input_rank
export omf_call_input_dim
export omf_call_attribute
export omf_call_declare_output
export omf_call_input
export omf_call_set_output
export omf_generator_open
export omf_generator_device
export omf_generator_encode
export omf_generator_decode
export omf_generator_statistics
export omf_generator_release
export omf_generation_create
export omf_generation_add_message
export omf_generation_set_template_variable
export omf_generation_set_prompt
export omf_generation_set_tokens
export omf_generation_set_features
export omf_generation_set_max_tokens
export omf_generation_set_temperature
export omf_generation_set_top_k
export omf_generation_set_top_p
export omf_generation_set_min_p
export omf_generation_set_repetition_penalty
export omf_generation_set_seed
export omf_generation_add_stop
export omf_generation_set_json_schema
export omf_generation_set_regex
export omf_generation_set_log_probabilities
export omf_generation_start
export omf_generation_prompt
export omf_generation_advance
export omf_generation_token
export omf_generation_text
export omf_generation_log_probability
export omf_generation_finish_reason
export omf_generation_cancel
export omf_generation_release

end
