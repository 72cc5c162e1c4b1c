/* Runs a model that needs the Rust operator example.Roll: main roll.onnx
 * The program is linked to the operator's library, so it calls the function that omf_options_load_operators would. */
#include <stdio.h>
#include <stdlib.h>

#include "roll.h"

static void check(omf_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", omf_error_message(error));
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: main MODEL.onnx\n");
    return EXIT_FAILURE;
  }
  omf_options* options;
  omf_session* session;
  check(omf_options_create(&options));
  check(omnifer_register_operators(options));
  check(omf_session_open(argv[1], options, &session));

  omf_run* run;
  omf_value* x;
  omf_value* y;
  check(roll_range(5, &x));
  check(omf_run_create(session, &run));
  check(omf_run_set_input(run, "x", x));
  check(omf_run_execute(run));
  check(omf_run_output(run, 0, &y));
  for (size_t i = 0; i < omf_tensor_count(y); ++i) printf("%g ", ((const float*)omf_tensor_data(y))[i]);
  printf("\n");

  omf_value_release(y);
  omf_value_release(x);
  omf_run_release(run);
  omf_session_release(session);
  omf_options_release(options);
  return EXIT_SUCCESS;
}
