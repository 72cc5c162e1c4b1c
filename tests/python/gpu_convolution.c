/* Runs a model's input "x" of ones on the GPU and then the doctor. Prints the sum of the output, the report and the
 * process's memory map. */
#include <omnifer.h>
#include <stdio.h>
#include <stdlib.h>

static void check(omf_error* error) {
  if (!error) return;
  fputs(omf_error_message(error), stderr);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  omf_options* options;
  omf_session* session;
  check(omf_options_create(&options));
  check(omf_options_set_device(options, "cuda"));
  check(omf_session_open(argv[1], options, &session));

  int64_t shape[4];
  for (size_t axis = 0; axis < 4; ++axis) shape[axis] = omf_port_dim(omf_session_input(session, 0), axis);
  omf_value* x;
  check(omf_tensor_create(OMF_FLOAT32, shape, 4, "cpu", &x));
  for (size_t i = 0; i < omf_tensor_count(x); ++i) ((float*)omf_tensor_data(x))[i] = 1;

  omf_run* run;
  omf_value* y;
  check(omf_run_create(session, &run));
  check(omf_run_set_input(run, "x", x));
  check(omf_run_warm_up(run));
  check(omf_run_output(run, 0, &y));
  double sum = 0;
  for (size_t i = 0; i < omf_tensor_count(y); ++i) sum += ((const float*)omf_tensor_data(y))[i];

  omf_text* report;
  check(omf_doctor("c", &report));
  printf("%.0f\n%s\n", sum, omf_text_data(report));
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int letter; maps && (letter = fgetc(maps)) != EOF;) putchar(letter);
  return EXIT_SUCCESS;
}
