/**
 * Runs ONNX models on CPUs and NVIDIA GPUs. Start with {@link omnifer.Session}.
 *
 * <p>Sessions, values and outputs hold native memory until they are closed, or else until they are
 * collected. They may be closed twice, in any order and from any thread, also during a run. A
 * closed one throws {@link java.lang.IllegalStateException}; every other failure is an {@link
 * omnifer.OmniferException}.
 */
package omnifer;
