package omnifer;

/** The types in which a model computes. Inputs and outputs keep the model's. */
public enum Precision {
  /** The model's own types, with TF32 for products on a GPU. */
  MODEL,
  /** No TF32 and no Winograd. */
  STRICT,
  /** float16, with sums and normalisations in float32. */
  FP16,
  /** bfloat16, likewise. */
  BF16
}
