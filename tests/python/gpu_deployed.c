/* A deployed program. It runs a model on a GPU, prints the sum of each run's first output, and then its own mappings.
 *
 *   gpu_deployed MODEL RUN...       a run is such as image=1x3x224x224 or ids=2x8,mask=2x8
 *   gpu_deployed FOLDER LENGTH...   a generator, with a prompt of each length */
#include <omnifer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(omf_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", omf_error_message(error));
  exit(1);
}

/* Floats repeat a ramp, and integers are ones. */
static omf_value* filled(omf_dtype dtype, const int64_t* shape, size_t rank) {
  omf_value* tensor = NULL;
  check(omf_tensor_create(dtype, shape, rank, "cpu", &tensor));
  void* data = omf_tensor_data(tensor);
  for (size_t i = 0, count = omf_tensor_count(tensor); i < count; ++i) {
    if (dtype == OMF_FLOAT32) ((float*)data)[i] = (float)(i % 251) / 251;
    if (dtype == OMF_INT64) ((int64_t*)data)[i] = 1;
  }
  return tensor;
}

static void run_once(omf_session* session, char* inputs) {
  omf_run* run = NULL;
  check(omf_run_create(session, &run));
  size_t index = 0;
  for (char* name = strtok(inputs, ","); name != NULL; name = strtok(NULL, ",")) {
    char* next = strchr(name, '=');
    int64_t shape[8];
    size_t rank = 0;
    for (*next = 0; rank == 0 || *next == 'x';) shape[rank++] = strtol(next + 1, &next, 10);
    omf_value* tensor = filled(omf_port_dtype(omf_session_input(session, index++)), shape, rank);
    check(omf_run_set_input(run, name, tensor));
    omf_value_release(tensor);
  }
  check(omf_run_execute(run));
  omf_value* output = NULL;
  check(omf_run_output(run, 0, &output));
  const float* elements = omf_tensor_data(output);
  double sum = 0;
  for (size_t i = 0, count = omf_tensor_count(output); i < count; ++i)
    sum += elements[i] < 0 ? -elements[i] : elements[i];
  printf("result %.9g\n", sum);
  fflush(stdout);
  omf_value_release(output);
  omf_run_release(run);
}

static void generate(omf_generator* generator, int64_t length) {
  omf_generation* generation = NULL;
  omf_value* prompt = filled(OMF_INT64, &length, 1);
  check(omf_generation_create(generator, &generation));
  check(omf_generation_set_tokens(generation, prompt));
  check(omf_generation_set_temperature(generation, 0));
  check(omf_generation_set_max_tokens(generation, 8));
  int64_t sum = 0;
  while (*omf_generation_finish_reason(generation) == 0) {
    check(omf_generation_advance(generation));
    if (omf_generation_token(generation) > 0) sum += omf_generation_token(generation);
  }
  printf("result %lld\n", (long long)sum);
  fflush(stdout);
  omf_generation_release(generation);
  omf_value_release(prompt);
}

int main(int count, char** words) {
  omf_options* options = NULL;
  omf_session* session = NULL;
  omf_generator* generator = NULL;
  if (count < 3) return 2;
  check(omf_options_create(&options));
  check(omf_options_set_device(options, "cuda"));
  const int is_session = strchr(words[2], '=') != NULL;
  check(is_session ? omf_session_open(words[1], options, &session) : omf_generator_open(words[1], options, &generator));
  for (int i = 2; i < count; ++i) {
    is_session ? run_once(session, words[i]) : generate(generator, strtol(words[i], NULL, 10));
  }
  FILE* maps = fopen("/proc/self/maps", "r");
  if (maps == NULL) return 1;
  for (int next = getc(maps); next != EOF; next = getc(maps)) putchar(next);
  fclose(maps);
  return 0;
}
