/* Classifies a handwritten digit: classify ../digits/digits.onnx ../digits/seven.txt */
#include <omnifer.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 64, DIGITS = 10 };

static void check(omf_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", omf_error_message(error));
  omf_error_release(error);
  exit(EXIT_FAILURE);
}

static int read_pixels(const char* path, float* pixels) {
  FILE* file = fopen(path, "r");
  if (!file) return 0;
  int count = 0;
  while (count < PIXELS && fscanf(file, "%f", &pixels[count]) == 1) ++count;
  fclose(file);
  return count == PIXELS;
}

int main(int argc, char** argv) {
  float pixels[PIXELS];
  if (argc != 3 || !read_pixels(argv[2], pixels)) {
    fprintf(stderr, "usage: classify MODEL.onnx PIXELS.txt (a file of %d numbers)\n", PIXELS);
    return EXIT_FAILURE;
  }

  omf_session* session;
  check(omf_session_open(argv[1], NULL, &session));

  const int64_t shape[] = {1, PIXELS};
  omf_value* input;
  check(omf_tensor_wrap(OMF_FLOAT32, shape, 2, NULL, pixels, "cpu", NULL, NULL, &input));

  omf_run* run;
  omf_value* output;
  check(omf_run_create(session, &run));
  check(omf_run_set_input(run, "pixels", input));
  check(omf_run_execute(run));
  check(omf_run_output(run, 0, &output));

  const float* probabilities = omf_tensor_data(output);
  int best = 0;
  for (int digit = 1; digit < DIGITS; ++digit) {
    if (probabilities[digit] > probabilities[best]) best = digit;
  }
  printf("digit %d, probability %.3f, on %s\n", best, probabilities[best], omf_session_device(session));

  omf_value_release(output);
  omf_value_release(input);
  omf_run_release(run);
  omf_session_release(session);
  return EXIT_SUCCESS;
}
