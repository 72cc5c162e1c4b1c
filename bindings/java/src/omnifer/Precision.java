package omnifer;

/** The types in which a model computes. Inputs and outputs keep the model's. */
public enum Precision {
  /** The model's own types, with TF32 for products on a GPU. */
  MODEL,
  /** Nothing narrower than float32, for a 16-bit model too, and no TF32 or Winograd. */
  STRICT,
  /** float16, with sums and normalisations in float32. */
  FP16,
  /** bfloat16, likewise. */
  BF16,
  /** As {@link #FP16}, with large hidden layers in float8 on a GPU that has it. */
  FP8
}
