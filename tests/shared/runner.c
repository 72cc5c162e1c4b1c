/* The shared cases in C: runner < cases.txt, in the cases' folder. README.md has the format. */
#include <inttypes.h>
#include <omnifer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 16, MOST_AXES = 8 };

static struct {
  char name[256];
  omf_options* options;
  omf_session* session;
  omf_run* run;
  omf_error* failure;
} state;

static void require(int condition, const char* what, const char* detail) {
  if (condition) return;
  fprintf(stderr, "%s: %s %s\n", state.name, what, detail);
  exit(EXIT_FAILURE);
}

static void check(omf_error* error) { require(error == NULL, "unexpected error:", omf_error_message(error)); }

static const char* word(void) {
  const char* next = strtok(NULL, " \n");
  require(next != NULL, "a line is too short", "");
  return next;
}

static int64_t number(void) { return strtoll(word(), NULL, 10); }

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

/* Valid until the next call. */
static const char* bytes(size_t* size) {
  static char data[MOST_BYTES];
  const char* digits = word() + 1;
  *size = strlen(digits) / 2;
  for (size_t i = 0; i < *size; ++i) {
    const char pair[] = {digits[2 * i], digits[2 * i + 1], 0};
    data[i] = (char)strtol(pair, NULL, 16);
  }
  return data;
}

static void expect_word(const char* actual) { require(is(word(), actual), "did not expect", actual); }

static void expect_number(int64_t actual) {
  char text[32];
  snprintf(text, sizeof text, "%" PRId64, actual);
  expect_word(text);
}

static void expect_bytes(const void* actual, size_t actual_size) {
  size_t size;
  const char* expected = bytes(&size);
  require(size == actual_size && memcmp(expected, actual, size) == 0, "the bytes differ", "");
}

static omf_value* read_tensor(void) {
  const omf_dtype dtype = (omf_dtype)number();
  const size_t rank = (size_t)number();
  int64_t shape[MOST_AXES];
  for (size_t axis = 0; axis < rank; ++axis) shape[axis] = number();
  omf_value* tensor;
  check(omf_tensor_create(dtype, shape, rank, "cpu", &tensor));
  size_t size;
  if (dtype != OMF_STRING) {
    const char* data = bytes(&size);
    require(size == omf_tensor_byte_size(tensor), "a tensor has the wrong size", "");
    memcpy(omf_tensor_data(tensor), data, size);
    return tensor;
  }
  for (size_t i = 0; i < omf_tensor_count(tensor); ++i) {
    const char* data = bytes(&size);
    check(omf_tensor_set_string(tensor, i, data, size));
  }
  return tensor;
}

static omf_value* read_value(void) {
  const char* kind = word();
  omf_value* value;
  if (is(kind, "tensor")) return read_tensor();
  if (is(kind, "sequence")) {
    check(omf_sequence_create(&value));
    for (int64_t left = number(); left > 0; --left) {
      omf_value* item = read_value();
      check(omf_sequence_append(value, item));
      omf_value_release(item);
    }
  } else if (is(kind, "map")) {
    omf_value* keys = read_value();
    omf_value* values = read_value();
    check(omf_map_create(keys, values, &value));
    omf_value_release(keys);
    omf_value_release(values);
  } else {
    check(omf_none_create(&value));
  }
  return value;
}

static void expect_tensor(const omf_value* tensor) {
  expect_number(omf_tensor_dtype(tensor));
  expect_number((int64_t)omf_tensor_rank(tensor));
  for (size_t axis = 0; axis < omf_tensor_rank(tensor); ++axis) expect_number(omf_tensor_dim(tensor, axis));
  if (omf_tensor_dtype(tensor) != OMF_STRING) {
    expect_bytes(omf_tensor_data(tensor), omf_tensor_byte_size(tensor));
    return;
  }
  for (size_t i = 0; i < omf_tensor_count(tensor); ++i) {
    expect_bytes(omf_tensor_string(tensor, i), omf_tensor_string_size(tensor, i));
  }
}

/* Releases the value. */
static void expect_value(omf_value* value) {
  static const char* const kinds[] = {"none", "tensor", "sequence", "map"};
  const omf_kind kind = omf_value_kind(value);
  omf_value* part;
  expect_word(kinds[kind]);
  if (kind == OMF_TENSOR) {
    expect_tensor(value);
  } else if (kind == OMF_SEQUENCE) {
    expect_number((int64_t)omf_sequence_length(value));
    for (size_t i = 0; i < omf_sequence_length(value); ++i) {
      check(omf_sequence_item(value, i, &part));
      expect_value(part);
    }
  } else if (kind == OMF_MAP) {
    check(omf_map_keys(value, &part));
    expect_value(part);
    check(omf_map_values(value, &part));
    expect_value(part);
  }
  omf_value_release(value);
}

static void expect_port(void) {
  const int is_input = is(word(), "input");
  const omf_port* port = (is_input ? omf_session_input : omf_session_output)(state.session, (size_t)number());
  expect_word(omf_port_name(port));
  expect_word(omf_port_type(port));
  expect_number(omf_port_required(port));
  expect_number(omf_port_rank(port));
  for (int axis = 0; axis < omf_port_rank(port); ++axis) {
    const char* name = omf_port_dim_name(port, axis);
    if (omf_port_dim(port, axis) >= 0) {
      expect_number(omf_port_dim(port, axis));
    } else {
      expect_word(*name ? name : "?");
    }
  }
}

static void expect_metadata(void) {
  const char* key = word();
  const size_t count = omf_session_metadata_count(state.session);
  size_t index = 0;
  while (index < count && !is(key, omf_session_metadata_key(state.session, index))) ++index;
  const char* value = omf_session_metadata_value(state.session, index);
  expect_bytes(value, strlen(value));
}

static omf_error* set_option(void) {
  const char* key = word();
  if (is(key, "device")) return omf_options_set_device(state.options, word());
  if (is(key, "precision")) return omf_options_set_precision(state.options, word());
  if (is(key, "threads")) return omf_options_set_threads(state.options, (int)number());
  if (is(key, "memory_limit")) return omf_options_set_memory_limit(state.options, (uint64_t)number());
  require(is(key, "optimize"), "unknown option", key);
  return omf_options_set_optimize(state.options, (int)number());
}

static omf_error* open_bytes(const char* path) {
  static char model[MOST_BYTES];
  FILE* file = fopen(path, "rb");
  require(file != NULL, "cannot read", path);
  const size_t size = fread(model, 1, sizeof model, file);
  fclose(file);
  return omf_session_open_bytes(model, size, state.options, &state.session);
}

static omf_error* step(const char* verb) {
  omf_error* error = NULL;
  omf_value* value;
  if (is(verb, "option")) return set_option();
  if (is(verb, "want")) return omf_run_want_output(state.run, word());
  if (is(verb, "timeout")) return omf_run_set_timeout(state.run, strtod(word(), NULL));
  if (is(verb, "open") || is(verb, "open_bytes")) {
    error = is(verb, "open") ? omf_session_open(word(), state.options, &state.session) : open_bytes(word());
    if (!error) error = omf_run_create(state.session, &state.run);
  } else if (is(verb, "input")) {
    const char* name = word();
    value = read_value();
    error = omf_run_set_input(state.run, name, value);
    omf_value_release(value);
  } else if (is(verb, "run")) {
    error = omf_run_execute(state.run);
    if (!error) expect_number((int64_t)omf_run_output_count(state.run));
  } else if (is(verb, "output")) {
    const size_t index = (size_t)number();
    expect_word(omf_run_output_name(state.run, index));
    check(omf_run_output(state.run, index, &value));
    expect_value(value);
  } else if (is(verb, "port")) {
    expect_port();
  } else {
    require(is(verb, "metadata"), "unknown line", verb);
    expect_metadata();
  }
  return error;
}

int main(void) {
  static char line[2 * MOST_BYTES];
  int passed = 0;
  while (fgets(line, sizeof line, stdin)) {
    const char* verb = strtok(line, " \n");
    if (is(verb, "case")) {
      memset(&state, 0, sizeof state);
      snprintf(state.name, sizeof state.name, "%s", word());
      check(omf_options_create(&state.options));
      check(omf_options_set_device(state.options, "cpu"));
    } else if (is(verb, "error")) {
      const char* message = omf_error_message(state.failure);
      require(number() == omf_error_code(state.failure), "the wrong error code:", message);
      require(strstr(message, word()) != NULL, "the wrong message:", message);
      omf_error_release(state.failure);
      state.failure = NULL;
    } else if (is(verb, "end")) {
      check(state.failure);
      omf_session_release(state.session);
      omf_options_release(state.options);
      omf_run_release(state.run);
      ++passed;
    } else if (!state.failure) {
      state.failure = step(verb);
    }
  }
  printf("%d cases passed\n", passed);
  return EXIT_SUCCESS;
}
