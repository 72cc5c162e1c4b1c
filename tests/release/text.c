/* Tokenises, renders a chat template and applies a constraint, on the folder that tiny_models.py writes. */
#include <omnifer.h>
#include <stdio.h>
#include <stdlib.h>

static void check(omf_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", omf_error_message(error));
  exit(EXIT_FAILURE);
}

static void print_tokens(omf_value* tokens) {
  const int64_t* ids = omf_tensor_data(tokens);
  for (size_t i = 0; i < omf_tensor_count(tokens); ++i) printf("%s%d", i ? " " : "", (int)ids[i]);
  putchar('\n');
  omf_value_release(tokens);
}

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  omf_generator* generator;
  omf_value* tokens;
  check(omf_generator_open(argv[1], NULL, &generator));
  check(omf_generator_encode(generator, "\xc3\xa9<|end|>", &tokens));
  print_tokens(tokens);

  omf_generation* answer;
  check(omf_generation_create(generator, &answer));
  check(omf_generation_add_message(answer, "user", "Hello"));
  check(omf_generation_set_regex(answer, "Hi, [0-9]{3}"));
  check(omf_generation_start(answer));
  check(omf_generation_prompt(answer, &tokens));
  print_tokens(tokens);
  while (!*omf_generation_finish_reason(answer)) {
    check(omf_generation_advance(answer));
    fputs(omf_generation_text(answer), stdout);
  }
  putchar('\n');
  omf_generation_release(answer);
  omf_generator_release(generator);
  return EXIT_SUCCESS;
}
