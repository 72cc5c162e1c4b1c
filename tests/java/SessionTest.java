import static org.junit.Assert.*;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import omnifer.*;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.Timeout;

/** Sessions and runs: their reports, threads, cancellation and lifetimes. */
public final class SessionTest {
  private static final long ENDLESS = 1L << 62;

  @Rule public final Timeout deadline = Timeout.seconds(120);

  private static void assertCancelled(Future<?> future) {
    Throwable cause = assertThrows(ExecutionException.class, future::get).getCause();
    assertEquals(ErrorCode.CANCELLED, ((OmniferException) cause).code());
  }

  private static Thread startExecuting(Runnable task) throws InterruptedException {
    Thread thread = new Thread(task);
    thread.start();
    Support.awaitExecution(thread);
    return thread;
  }

  @Test
  public void optionsAmendAModel() throws java.io.IOException {
    Tensor bias = Support.floats(0, 0);
    bias.copyFrom(Support.floats(10, 20));
    byte[] contents = java.nio.file.Files.readAllBytes(Support.path("weights/w.bin"));
    for (Options options :
        List.of(
            new Options().externalFolder(Support.path("weights")),
            new Options().externalData("w.bin", contents))) {
      options.device("cpu").seed(1).size("n", 2).weight("b", bias);
      Session session = Session.open(Support.path("amended.onnx"), options);
      assertEquals("x: float32[2]", session.inputs().get(0).toString());
      Support.assertFloats(session.run(Map.of("x", Support.floats(1, 1))).tensor("y"), 12, 23);
    }
  }

  @Test
  public void compilingNamesItsGpusAndTheCpuNeedsNoFile() {
    Options options = new Options().device("cpu").example(Map.of("x", Support.floats(1)));
    Support.assertFails(
        ErrorCode.INVALID_ARGUMENT,
        "unknown GPU \"sm_1\"",
        () -> Omnifer.compile(Support.path("relu.onnx"), "sm_90,sm_1", null, options));
    options.compiledFile(Support.path("absent")).compiledBytes(new byte[] {1});
    assertEquals("cpu", Session.open(Support.path("relu.onnx"), options).device());
  }

  @Test
  public void aSessionDescribesItsModel() {
    Session session =
        Session.open(
            Support.path("relu.onnx"),
            new Options().device("cpu").profile(true).maxConcurrentRuns(1));
    assertEquals("Session [x: float32[n]] -> [y: float32[n]] on cpu", session.toString());
    assertEquals(Port.Kind.SEQUENCE, Support.open("sequence.onnx").inputs().get(0).kind());
    Outputs outputs = session.run(Map.of("x", Support.floats(1)));
    Support.assertFails(ErrorCode.INVALID_ARGUMENT, "y=float32[1]", () -> outputs.tensor("z"));
    Support.assertFails(
        ErrorCode.INVALID_ARGUMENT, "null", () -> session.run(Map.of("x\0", Support.floats(1))));
    session.trim();
    assertTrue(session.statistics().contains("\"runs\":1"));
    assertTrue(session.profile().contains("\"dur\""));
    assertTrue(Omnifer.inspect(Support.path("roll.onnx")).contains("Roll"));
  }

  @Test
  public void aChainCarriesAStateUntilItIsRestarted() {
    Chain chain;
    try (Session session = Support.open("running_sum.onnx");
        Tensor x = Support.floats(1, 2)) {
      chain = session.chain(Map.of("present", "past"), new RunOptions().outputs("y"));
      chain.start(Map.of("x", x, "past", Support.floats(0, 0)));
    }
    chain.start(Map.of());
    Outputs outputs = chain.await();
    assertEquals(1, outputs.size());
    Support.assertFails(ErrorCode.INVALID_ARGUMENT, "z", () -> chain.run(Map.of("z", Value.NONE)));
    Support.assertFloats(chain.run(Map.of("x", Support.floats(10, 10))).tensor("y"), -12, -14);
    Support.assertFloats(chain.run(Map.of("past", Support.floats(5, 6))).tensor("y"), -15, -16);
    chain.start(Map.of());
    chain.close();
    assertThrows(IllegalStateException.class, chain::await);
    Support.assertFloats(outputs.tensor("y"), -2, -4);
  }

  @Test
  public void theDoctorReportsAsTextAndAsJson() {
    Report report = Omnifer.doctor();
    assertTrue(report.toString().lines().count() > 1);
    assertTrue(
        report.json().contains(report.toString().replace("\"", "\\\"").replace("\n", "\\n")));
    assertTrue(Omnifer.devices().contains("\"cpu\""));
  }

  @Test
  public void messagesReachTheLoggerUntilItIsRemoved() {
    List<LogLevel> levels = new CopyOnWriteArrayList<>();
    Omnifer.setLogger((level, message) -> levels.add(message.isEmpty() ? LogLevel.OFF : level));
    Omnifer.setLogLevel(LogLevel.DEBUG);
    Support.open("relu.onnx").run(Map.of("x", Support.floats(1)));
    Omnifer.setLogLevel(LogLevel.WARNING);
    Omnifer.setLogger(null);
    assertTrue(levels.contains(LogLevel.DEBUG));
  }

  @Test
  public void anythingMayBeClosedTwiceAndAnOutputOutlivesItsSession() {
    Session session = Support.open("relu.onnx");
    Tensor x = Support.floats(-1, 2);
    Outputs outputs = session.run(Map.of("x", x));
    for (int time = 0; time < 2; time++) {
      session.close();
      x.close();
    }
    Support.assertFloats(outputs.tensor("y"), 0, 2);
    outputs.close();
    outputs.close();
    assertThrows(IllegalStateException.class, outputs.tensor("y")::toFloatArray);
    assertThrows(IllegalStateException.class, () -> session.run(Map.of("x", Support.floats(1))));
    assertThrows(IllegalStateException.class, () -> Support.open("relu.onnx").run(Map.of("x", x)));
  }

  @Test
  public void aRunSurvivesTheClosingOfItsSessionAndInputsUntilItIsCancelled()
      throws InterruptedException {
    Session session = Support.open("counter.onnx");
    Map<String, Tensor> inputs = Support.steps(ENDLESS);
    Cancellation cancellation = new Cancellation();
    RunOptions options = new RunOptions().cancellation(cancellation);
    FutureTask<Outputs> run = new FutureTask<>(() -> session.run(inputs, options));
    startExecuting(run);
    session.close();
    inputs.get("count").close();
    assertThrows(TimeoutException.class, () -> run.get(100, TimeUnit.MILLISECONDS));
    cancellation.cancel();
    assertCancelled(run);
    assertCancelled(Support.open("counter.onnx").runAsync(Support.steps(1), options));
  }

  @Test
  public void closingRacesWithUse() {
    Session session = Support.open("relu.onnx");
    AtomicReference<Tensor> shared = new AtomicReference<>(Support.floats(-1, 2));
    Runnable worker =
        () ->
            IntStream.range(0, 5000)
                .forEach(
                    count -> {
                      try (Outputs outputs = session.run(Map.of("x", shared.get()))) {
                        Support.assertFloats(outputs.tensor("y"), 0, 2);
                      } catch (IllegalStateException closed) {
                        assertEquals("the tensor is closed", closed.getMessage());
                      }
                      shared.getAndSet(Support.floats(-1, 2)).close();
                    });
    List<CompletableFuture<Void>> workers = new ArrayList<>();
    for (int count = 0; count < 3; count++) {
      workers.add(CompletableFuture.runAsync(worker, task -> new Thread(task).start()));
    }
    workers.forEach(CompletableFuture::join);
  }

  @Test
  public void interruptingAThreadStopsItsRun() throws InterruptedException {
    FutureTask<Outputs> run =
        new FutureTask<>(() -> Support.open("counter.onnx").run(Support.steps(ENDLESS)));
    startExecuting(run).interrupt();
    assertCancelled(run);
  }

  @Test
  public void aFutureGivesOutputsOrAFailureAndCancellingItStopsTheRun() throws Exception {
    Session session = Support.open("counter.onnx");
    Support.assertFloats(session.runAsync(Support.steps(1000)).get().tensor("total"), 1000);
    assertTrue(session.runAsync(Map.of("x", Support.floats())).isCompletedExceptionally());

    List<Runnable> tasks = new ArrayList<>();
    CompletableFuture<Outputs> future =
        session.runAsync(Support.steps(ENDLESS), new RunOptions(), tasks::add);
    Thread thread = startExecuting(tasks.get(0));
    assertTrue(future.cancel(false));
    thread.join();
  }
}
