#include <future>
#include <latch>
#include <thread>

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "engine/detect/detector.h"
#include "engine/device/accelerator.h"
#include "engine/device/placement.h"
#include "tests/engine/models.h"
#include "tests/kernels/opencl/on_device.h"
#include "tests/support/await.h"

namespace spotter::test {
namespace {

using device::Accelerator;
using enum Accelerator::Purpose;
using namespace std::chrono_literals;

// Every kind of kernel, ending in a head of the spotter family for 32x32: 16 + 4 + 1 cells.
constexpr char kDetector[] = R"(
  (float[1,3,32,32] image, float[8,3,3,3] w1, float[8,1,3,3] w2, float[8] wgamma, float[8] wbeta,
   float[8,16,3,3] w3, float[6,8,1,1] w4) => (float scores, float deltas) {
    gain = Constant<value = float {GAIN}>()  loud = Mul(w1, gain)
    a = Conv<strides = [8, 8], pads = [1, 1, 1, 1]>(image, loud)  b = Relu(a)
    c = Conv<group = 8, pads = [1, 1, 1, 1]>(b, w2)  d = InstanceNormalization(c, wgamma, wbeta)
    small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(d)
    twice = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()  up = Resize(small, , twice)
    joined = Concat<axis = 1>(d, up)
    e = Conv<dilations = [2, 2], pads = [2, 2, 2, 2]>(joined, w3)  fine = Conv(e, w4)
    half = Constant<value_floats = [1.0, 1.0, 0.5, 0.5]>()
    middle = Resize<mode = "linear">(fine, , half)  coarse = GlobalAveragePool(fine)
    flat = Constant<value_ints = [1, 6, -1]>()
    f1 = Reshape(fine, flat)  f2 = Reshape(middle, flat)  f3 = Reshape(coarse, flat)
    cells = Concat<axis = 2>(f1, f2, f3)  rows = Transpose<perm = [0, 2, 1]>(cells)
    likeness = MatMul(rows, cells)  attention = Softmax(likeness)  mixed = MatMul(attention, rows)
    parts = Constant<value_ints = [2, 4]>()  logits, moves = Split<axis = 2>(mixed, parts)
    scores = Sigmoid(logits)  deltas = Tanh(moves)
  })";

std::string DetectorFile(const char* gain = "1.0") {
  return OnnxFile(absl::StrReplaceAll(kDetector, {{"GAIN", gain}}));
}

std::vector<float> BoxesIn(const Detector& detector, uint32_t seed,
                           Detector::Workspace::Pause pause = {}) {
  std::vector<uint8_t> pixels(size_t{3} * 32 * 32);
  std::ranges::generate(pixels, std::minstd_rand(seed));
  Detector::Workspace workspace(nullptr, std::move(pause));
  std::vector<float> values;
  for (const Detection& found :
       Must(detector.Detect(RawPicture{PixelFormat::kRgb, 32, 32, pixels},
                            {.min_score = 0, .max_overlap_iou = 1}, workspace))
           .detections) {
    values.insert(values.end(), {found.score, found.box.x_min / 32, found.box.y_max / 32});
  }
  // Scores that are all but equal may swap places.
  std::ranges::sort(values);
  return values;
}

// Holds the device's thread until it is let go.
struct Blocker : Accelerator::Job {
  absl::Status Run(device::Session& /*session*/, std::span<Job* const> /*batch*/) override {
    started.count_down();
    released.wait();
    return status;
  }

  std::latch started{1};
  std::latch released{1};
  absl::Status status;
};

std::shared_ptr<Blocker> Ending(absl::Status status = {}) {
  auto job = std::make_shared<Blocker>();
  job->status = std::move(status);
  job->released.count_down();
  return job;
}

class OpenClDetector : public OpenCl {
 protected:
  absl::StatusOr<std::unique_ptr<Detector>> Load(const std::string& file, bool exact) {
    if (!choice_.accelerator) choice_ = Must(DeviceChoice::Named("opencl", {}));
    return Detector::Load(
        {.model = "small.onnx", .model_bytes = file, .exact = exact, .device = choice_});
  }

  static std::unique_ptr<Detector> OnCpu(const std::string& file) {
    return Must(Detector::Load({.model = "small.onnx", .model_bytes = file, .exact = true}));
  }

  void Reopen() { choice_ = {}; }
  Accelerator& accelerator() const { return *choice_.accelerator; }

  std::jthread Occupy(const std::shared_ptr<Blocker>& job, Accelerator::Purpose purpose) const {
    std::jthread waiter([this, job, purpose] { Must(accelerator().Execute(job, purpose, 1h)); });
    job->started.wait();
    return waiter;
  }

 private:
  DeviceChoice choice_;
};

// It also runs under Oclgrind.
using OpenClSmallDetector = OpenClDetector;

TEST_F(OpenClSmallDetector, FindsWhatTheCpuFinds) {
  const std::vector<float> expected = BoxesIn(*OnCpu(DetectorFile()), 1);
  ASSERT_EQ(expected.size(), 3 * 21);
  for (const bool exact : {true, false}) {
    const auto detector = Must(Load(DetectorFile(), exact));
    EXPECT_EQ(detector->backing().precision, exact ? "f32" : "f16");
    EXPECT_THAT(BoxesIn(*detector, 1),
                testing::Pointwise(testing::FloatNear(exact ? 1e-5f : 5e-3f), expected));
    EXPECT_EQ(accelerator().counts().frames, 1);
    // Oclgrind 21.10 mistakes new buffers for freed ones, unless the context is new too.
    Reopen();
  }
}

TEST_F(OpenClDetector, BatchesTheFramesThatWaitTogether) {
  constexpr int kFrames = 3;
  const auto detector = Must(Load(DetectorFile(), /*exact=*/true));
  const auto blocker = std::make_shared<Blocker>();
  std::latch submitting(kFrames);
  std::vector<std::future<std::vector<float>>> results;
  {
    const std::jthread busy = Occupy(blocker, kFrame);
    for (int seed = 1; seed <= kFrames; ++seed) {
      results.push_back(std::async(std::launch::async, BoxesIn, std::cref(*detector), seed,
                                   [&](absl::FunctionRef<void()> wait) {
                                     submitting.count_down();
                                     wait();
                                   }));
    }
    submitting.wait();
    std::this_thread::sleep_for(200ms);
    blocker->released.count_down();
  }
  const auto on_cpu = OnCpu(DetectorFile());
  for (int seed = 1; seed <= kFrames; ++seed) {
    EXPECT_THAT(results[seed - 1].get(),
                testing::Pointwise(testing::FloatNear(1e-5f), BoxesIn(*on_cpu, seed)));
  }
  EXPECT_EQ(accelerator().counts().frames, 1 + kFrames);
  EXPECT_LT(accelerator().counts().batches, 1 + kFrames);
}

TEST_F(OpenClDetector, RefusesAModelThatOverflowsHalves) {
  EXPECT_TRUE(Refused(Load(DetectorFile("1000000.0"), /*exact=*/false), "NaN"));
  Must(Load(DetectorFile("1000000.0"), /*exact=*/true));
}

TEST_F(OpenClDetector, GoesOnOnTheCpuWhileTheDeviceIsOverdue) {
  const auto detector = Must(Load(DetectorFile(), /*exact=*/true));
  const auto blocker = std::make_shared<Blocker>();
  // It counts as overdue only if it has begun by then.
  while (!absl::IsDeadlineExceeded(accelerator().Execute(blocker, kFrame, 100ms))) {
  }
  EXPECT_THAT(detector->backing().device, testing::ContainsRegex("^cpu .*since opencl .* failed"));
  EXPECT_EQ(BoxesIn(*detector, 1), BoxesIn(*OnCpu(DetectorFile()), 1));

  blocker->released.count_down();
  Await("the device to recover", [&] { return accelerator().health().ok(); });
  BoxesIn(*detector, 1);
  EXPECT_EQ(accelerator().counts().frames, 1);
}

TEST_F(OpenClDetector, LeavesFramesToTheCpuWhileAModelLoads) {
  const auto detector = Must(Load(DetectorFile(), /*exact=*/true));
  const auto blocker = std::make_shared<Blocker>();
  const std::jthread busy = Occupy(blocker, kLoad);
  EXPECT_TRUE(Refused(accelerator().Execute(Ending(), kFrame, 1h), "busy"));
  EXPECT_TRUE(accelerator().health().ok());
  blocker->released.count_down();
}

TEST_F(OpenClDetector, TakesNoLongPreparationForAHang) {
  struct Preparation : Blocker {
    bool Prepares() const override { return true; }
  };
  Must(Load(DetectorFile(), /*exact=*/true));
  const auto job = std::make_shared<Preparation>();
  while (!job->started.try_wait())
    EXPECT_TRUE(Refused(accelerator().Execute(job, kFrame, 100ms), "busy"));
  EXPECT_TRUE(Refused(accelerator().Execute(Ending(), kFrame, 1h), "busy"));
  EXPECT_TRUE(accelerator().health().ok());
  job->released.count_down();
}

TEST_F(OpenClDetector, IsOutOfServiceOnlyAfterTheDevicesOwnError) {
  Must(Load(DetectorFile(), /*exact=*/true));
  EXPECT_TRUE(
      Refused(accelerator().Execute(Ending(Invalid("bad index")), kFrame, 1h), "bad index"));
  EXPECT_FALSE(accelerator().Execute(Ending(absl::InternalError("too large")), kLoad, 1h).ok());
  EXPECT_TRUE(accelerator().health().ok());
  EXPECT_FALSE(accelerator().Execute(Ending(absl::InternalError("lost")), kFrame, 1h).ok());
  EXPECT_TRUE(Refused(accelerator().Execute(Ending(), kFrame, 1h), "lost"));
  EXPECT_THAT(Must(Load(DetectorFile(), true))->backing().device, testing::StartsWith("cpu"));
}

class OpenClNetwork : public OpenCl {
 protected:
  static std::unique_ptr<Network> ForDevice(const std::string& graph, Precision precision) {
    return Must(Network::FromOnnx(OnnxFile(graph), cpu::BestIsa(), precision, Target::kDevice));
  }

  Random random_{1};
};

TEST_F(OpenClNetwork, LeavesToTheCpuOnlyWhatHasNoKernel) {
  // The CPU writes one part of the Concat, and the device the other.
  const std::string graph =
      R"((float[1,4,5,5] x, float[4,4,1,1] w, float[3,8,3,3] w2) => (float y) {
    a = Conv(x, w)  b = Sin(a)  c = Concat<axis = 1>(a, b)  y = Conv(c, w2) })";
  const std::vector<HostTensor> inputs = {RandomTensor({1, 4, 5, 5}, random_)};
  const HostTensor expected = RunOn(*Must(Compile(graph)), inputs)[0];
  const auto network = ForDevice(graph, Precision::kExact);
  const auto plan = Must(network->PlanFor({inputs[0].desc()}));
  const std::vector<bool> on_device = device::PlaceSteps(*plan);
  for (size_t i = 0; i < on_device.size(); ++i)
    EXPECT_EQ(on_device[i], plan->steps()[i].op != "Sin") << plan->steps()[i].op;
  EXPECT_TRUE(Near(RunOn(*network, inputs)[0], expected, 1e-5));
  EXPECT_TRUE(Near(RunOn(*ForDevice(graph, Precision::kFast), inputs)[0], expected, 2e-2));
}

TEST_F(OpenClNetwork, RunsDynamicQuantizationInFloat) {
  const std::string head = R"((float[1,4,5,5] x, float[3,4,3,3] w) => (float y) {
    step = Constant<value = float {0.01}>()  zero = Constant<value = int8 {-9}>()
    codes = QuantizeLinear(w, step, zero))";
  const auto network = ForDevice(head + R"(
    q, scale, origin = DynamicQuantizeLinear(x)  whole = ConvInteger(q, codes, origin, zero)
    real = Cast<to = 1>(whole)  both = Mul(scale, step)  y = Mul(real, both) })",
                                 Precision::kExact);
  const auto plain =
      Must(Compile(head + "v = DequantizeLinear(codes, step, zero)  y = Conv(x, v) }"));
  const std::vector<HostTensor> inputs = {RandomTensor({1, 4, 5, 5}, random_)};
  EXPECT_EQ(network->graph().nodes.size(), 1);
  EXPECT_TRUE(Near(RunOn(*network, inputs)[0], RunOn(*plain, inputs)[0], 1e-5));
}

}  // namespace
}  // namespace spotter::test
