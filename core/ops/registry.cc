// Every family of operators, by domain. A new family is a declaration and a line here.
#include "ops/registry.h"

#include <map>
#include <utility>

#include "base/immortal.h"

namespace omnifer::ops {

// Tensors.
Table arithmetic_operators();
Table activation_operators();
Table cast_operators();
Table generator_operators();
Table reshaping_operators();
Table slicing_operators();
Table indexing_operators();
Table reduction_operators();
Table normalization_operators();
Table linear_algebra_operators();
Table determinant_operators();
Table convolution_operators();
Table transposed_convolution_operators();
Table pooling_operators();
Table resize_operators();
Table sampling_operators();
Table selection_operators();
Table suppression_operators();
Table image_operators();
Table einsum_operators();
Table signal_operators();
Table loss_operators();
Table experimental_operators();
Table attention_operators();
Table preview_operators();
Table linear_attention_operators();

// Control flow, sequences and recurrent layers.
Table control_flow_operators();
Table recurrent_operators();
Table sequence_operators();

// Quantisation, text, random numbers and training.
Table quantization_operators();
Table quantized_product_operators();
Table string_operators();
Table ngram_operators();
Table random_operators();
Table training_operators();
Table training_attention_operators();

// Classical machine learning and contrib operators.
Table feature_operators();
Table map_operators();
Table linear_model_operators();
Table tree_operators();
Table contrib_attention_operators();
Table contrib_fused_operators();
Table contrib_normalization_operators();
Table contrib_quantized_operators();
Table block_quantized_operators();
Table expert_operators();
Table tokenizer_operators();
Table diffusion_operators();
Table distance_operators();
Table hashing_operators();
Table pytorch_operators();
Table hybrid_model_operators();
Table packed_sequence_operators();
Table sparse_attention_operators();
Table decoder_attention_operators();
Table search_operators();
Table stray_operators();
Table paged_forms();

namespace {

struct Registry {
  Registry() {
    // Tensors.
    add("", arithmetic_operators());
    add("", activation_operators());
    add("", cast_operators());
    add("", generator_operators());
    add("", reshaping_operators());
    add("", slicing_operators());
    add("", indexing_operators());
    add("", reduction_operators());
    add("", normalization_operators());
    add("", linear_algebra_operators());
    add("", determinant_operators());
    add("", convolution_operators());
    add("", transposed_convolution_operators());
    add("", pooling_operators());
    add("", resize_operators());
    add("", sampling_operators());
    add("", selection_operators());
    add("", suppression_operators());
    add("", image_operators());
    add("", einsum_operators());
    add("", signal_operators());
    add("", loss_operators());
    add("", experimental_operators());
    add("", attention_operators());
    add("ai.onnx.preview", preview_operators());
    add("", linear_attention_operators());

    // Control flow, sequences and recurrent layers.
    add("", control_flow_operators());
    add("", recurrent_operators());
    add("", sequence_operators());

    // Quantisation, text, random numbers and training.
    add("", quantization_operators());
    add("", quantized_product_operators());
    add("", string_operators());
    add("", ngram_operators());
    add("", random_operators());
    add("ai.onnx.preview.training", training_operators());
    add("ai.omnifer", training_attention_operators());

    // Classical machine learning and contrib operators.
    add("ai.onnx.ml", feature_operators());
    add("ai.onnx.ml", map_operators());
    add("ai.onnx.ml", linear_model_operators());
    add("ai.onnx.ml", tree_operators());
#if OMNIFER_CONTRIB_OPS
    add("com.microsoft", quantization_operators());
    add("com.microsoft", contrib_attention_operators());
    add("com.microsoft", contrib_fused_operators());
    add("com.microsoft", contrib_normalization_operators());
    add("com.microsoft", contrib_quantized_operators());
    add("com.microsoft", block_quantized_operators());
    add("com.microsoft", expert_operators());
    add("com.microsoft", tokenizer_operators());
    add("com.microsoft", diffusion_operators());
    add("com.microsoft", distance_operators());
    add("com.microsoft", hashing_operators());
    add("com.microsoft", pytorch_operators());
    add("com.microsoft", hybrid_model_operators());
    add("com.microsoft", packed_sequence_operators());
    add("com.microsoft", sparse_attention_operators());
    add("com.microsoft", decoder_attention_operators());
    add("com.microsoft", search_operators());
    add("", stray_operators());
#endif
  }

  void add(std::string_view domain, const Table& family) {
    for (const Definition& definition : family) {
      if (!definitions.emplace(OperatorName{domain, definition.name}, definition).second) {
        fail(Code::kInternal, "operator ", definition.name, " is defined twice");
      }
    }
  }

  std::map<OperatorName, Definition> definitions;
};

}  // namespace

const Definition* find_operator(std::string_view domain, std::string_view name) {
  const auto& definitions = immortal<Registry>().definitions;
  const auto found = definitions.find({domain, name});
  return found == definitions.end() ? nullptr : &found->second;
}

const Definition* find_paged_form([[maybe_unused]] std::string_view name) {
#if OMNIFER_CONTRIB_OPS
  struct Forms {
    Table table = paged_forms();
  };
  for (const Definition& form : immortal<Forms>().table) {
    if (form.name == name) return &form;
  }
#endif
  return nullptr;
}

std::vector<OperatorName> all_operators() {
  std::vector<OperatorName> names;
  for (const auto& entry : immortal<Registry>().definitions) names.push_back(entry.first);
  return names;
}

}  // namespace omnifer::ops
