/** Runs ONNX models on CPUs and NVIDIA GPUs. */
module omnifer {
  exports omnifer;
}
