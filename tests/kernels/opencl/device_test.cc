#include <array>
#include <iostream>
#include <thread>

#include <gmock/gmock.h>

#include "kernels/cpu/box_transform.h"
#include "kernels/opencl/box_transform.h"
#include "kernels/opencl/disk_cache.h"
#include "kernels/opencl/instance_norm.h"
#include "kernels/opencl/tuner.h"
#include "kernels/opencl/upsample.h"
#include "kernels/reference/operators.h"
#include "tests/kernels/opencl/on_device.h"
#include "tests/support/box_transform_cases.h"
#include "tests/support/resize_cases.h"
#include "tests/support/test_data.h"
#include "tests/support/upsample_cases.h"

namespace spotter::test {
namespace {

using enum DataType;
using opencl::Buffer;
using opencl::Device;
using opencl::DeviceType;

// Prints why no device opens, and what the CPU makes of a box afterwards.
[[noreturn]] void RunWithNoDriver() {
  {
    const TemporaryFolder empty;
    // NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread.
    setenv("OCL_ICD_VENDORS", empty.path().c_str(), /*overwrite=*/1);
    unsetenv("OCL_ICD_FILENAMES");
    // NOLINTEND(concurrency-mt-unsafe)
    std::cerr << Device::Open().status();
  }
  Random random(1);
  const BoxTransformDesc desc = BoxTransformOf(kF32, 3, 2);
  const BoxTransformCase data(desc, random);
  const TestTensor output(desc.output);
  cpu::Context context;
  Must(Must(cpu::BoxTransform::Create(desc))
           .Run(context, data.boxes.data(), data.deltas.data(), output.data()));
  std::_Exit(data.Accepts(output) ? 0 : 1);
}

TEST(OpenClDeathTest, WithNoDriverSaysSoAndTheCpuWorks) {
  // The loader looks for drivers once, so this needs a process that starts afresh.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunWithNoDriver(), testing::ExitedWithCode(0),
              "NOT_FOUND: no OpenCL driver is installed");
}

TEST_F(OpenCl, PrefersAGpu) {
  std::cout << "Testing on " << device().info().name << "\n";
  const absl::StatusOr<Device> gpu = Device::Open(DeviceType::kGpu);
  if (device().info().is_gpu) {
    EXPECT_EQ(Must(gpu).info().name, device().info().name);
  } else {
    EXPECT_TRUE(Refused(gpu, "no OpenCL driver has a usable GPU; installed are: "));
  }
}

TEST_F(OpenCl, SlicesShareMemoryAndOutliveTheirParents) {
  const Buffer slice = [] {
    const Buffer whole = Must(Buffer::Upload(Must(Device::Open()), "abcdefgh", 8));
    Must(Must(whole.Slice(3, 2)).Write("XY"));
    return Must(Must(whole.Slice(1, 7)).Slice(1, 4));
  }();
  std::string text(4, ' ');
  Must(slice.Read(text.data()));
  EXPECT_EQ(text, "cXYf");
  EXPECT_TRUE(Refused(slice.Slice(1, 4), "4 bytes at offset 1 are no slice of a buffer of 4"));
  EXPECT_TRUE(Refused(slice.Slice(-1, 1), "offset -1"));
  EXPECT_TRUE(Refused(slice.Read(nullptr), "null"));
  EXPECT_TRUE(Refused(Buffer().Write(text.data()), "missing"));
}

TEST_F(OpenCl, RefusesBuffersPastTheDevicesLimit) {
  EXPECT_TRUE(Refused(Buffer::Allocate(device(), device().info().max_buffer_bytes + 1),
                      absl::StrCat("limit of ", device().info().max_buffer_bytes)));
  EXPECT_TRUE(Refused(Buffer::Allocate(device(), 0), "bytes is 0"));
}

TEST_F(OpenCl, ReportsTheBuildLog) {
  EXPECT_TRUE(Refused(
      opencl::Kernel::Build(device(), "kernel void f() { no_such_name = 1; }", "-DF32", "f"),
      "no_such_name"));
  EXPECT_EQ(device().program_count(), 0);
}

TEST_F(OpenCl, BuildsOneProgramForAllShapes) {
  for (const UpsampleDesc& desc : UpsampleMatrix()) Must(opencl::Upsample::Create(device(), desc));
  EXPECT_EQ(device().program_count(), 1);
}

TEST_F(OpenCl, RefusesWhatItCannotCompute) {
  EXPECT_TRUE(Refused(opencl::BoxTransform::Create(device(), {}), "boxes: the tensor is missing"));
  EXPECT_TRUE(Refused(opencl::InstanceNorm::Create(device(), {{kS16, {1, 1, 2, 2}}}), "S16"));
  EXPECT_TRUE(
      Refused(opencl::Upsample::Create(device(), UpsampleOf({1, 4, 2, 2}, {0, 1})), "factor"));
  EXPECT_TRUE(Refused(opencl::Resize::Create(device(), {}), "input: the tensor is missing"));
  const ResizeDesc cubic = ResizeOf(ResizeMode::kCubic, kU8, Layout::kNhwc, 1, 3, {4, 4}, {2, 2});
  EXPECT_TRUE(Refused(opencl::Resize::Create(device(), cubic), "mode is cubic"));
}

TEST_F(OpenCl, RefusesUnfitBuffers) {
  const auto upsample = Must(opencl::Upsample::Create(device(), UpsampleOf({1, 4, 1, 1}, {2, 2})));
  const Buffer arena = Must(Buffer::Allocate(device(), 256));
  const auto at = [&](int64_t offset, int64_t bytes) { return Must(arena.Slice(offset, bytes)); };
  const Buffer foreign = Must(Buffer::Allocate(Must(Device::Open()), 64));
  EXPECT_TRUE(Refused(upsample.Run({}, arena), "input: the buffer is missing"));
  EXPECT_TRUE(Refused(upsample.Run(arena, {}), "output: the buffer is missing"));
  EXPECT_TRUE(
      Refused(upsample.Run(at(0, 15), at(16, 64)), "input: the buffer has 15 bytes, but needs 16"));
  EXPECT_TRUE(Refused(upsample.Run(at(0, 16), at(16, 63)), "output: the buffer has 63 bytes"));
  EXPECT_TRUE(Refused(upsample.Run(at(0, 16), at(18, 64)), "offset 18 is not aligned"));
  EXPECT_TRUE(Refused(upsample.Run(arena, foreign), "another Device"));
  for (const int64_t offset : {4, 16, 76}) {
    EXPECT_TRUE(Refused(upsample.Run(at(offset, 16), at(16, 64)), "overlaps output")) << offset;
  }
  Must(upsample.Run(at(0, 16), at(16, 64)));
  Must(upsample.Run(at(80, 16), at(16, 64)));
  Must(device().Finish());
}

TEST_F(OpenCl, EveryOperatorChecksEveryBuffer) {
  std::array<Buffer, 4> b;
  for (Buffer& buffer : b) buffer = Must(Buffer::Allocate(device(), 4096));
  const auto expect_checked = [&](std::initializer_list<absl::string_view> names, const auto& run) {
    auto slot = b.begin();
    for (const absl::string_view name : names) {
      const Buffer good = std::exchange(*slot, {});
      EXPECT_TRUE(Refused(run(), absl::StrCat(name, ": the buffer is missing")));
      *slot = Must(good.Slice(0, 4));
      EXPECT_TRUE(Refused(run(), absl::StrCat(name, ": the buffer has 4 bytes")));
      *slot++ = good;
    }
  };
  const auto boxes = Must(opencl::BoxTransform::Create(device(), BoxTransformOf(kF32, 2, 2)));
  expect_checked({"boxes", "deltas", "output"}, [&] { return boxes.Run(b[0], b[1], b[2]); });

  const TensorDesc picture = {kF32, {1, 2, 3, 3}};
  const auto norm = Must(opencl::InstanceNorm::Create(
      device(), {.input = picture, .output = picture, .per_channel = true}));
  expect_checked({"input", "output", "gamma", "beta"},
                 [&] { return norm.Run(b[0], b[1], b[2], b[3]); });
  EXPECT_TRUE(
      Refused(Must(opencl::InstanceNorm::Create(device(), {picture})).Run(b[0], b[1], b[2], b[3]),
              "gamma: there is a buffer, but the description has no use for it"));
}

TEST_F(OpenCl, CopiesBetweenChannelsOfOneTensor) {
  UpsampleDesc desc = UpsampleOf({1, 4, 1, 2}, {1, 1});
  desc.input.pixel_stride = desc.output.pixel_stride = 8;
  std::array<float, 16> values = {1, 2, 3, 4, 0, 0, 0, 0, 5, 6, 7, 8};
  const Buffer wide = Must(Buffer::Upload(device(), values.data(), sizeof(values)));
  const auto copy = Must(opencl::Upsample::Create(device(), desc));
  EXPECT_TRUE(Refused(copy.Run(wide, Must(wide.Slice(12, 48))), "overlaps"));
  Must(copy.Run(wide, Must(wide.Slice(16, 48))));
  Must(wide.Read(values.data()));
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 3, 4, 1, 2, 3, 4, 5, 6, 7, 8, 5, 6, 7, 8));
}

TEST_F(OpenCl, RunsEachFrameOfABatch) {
  const InstanceNormDesc desc = {{kF32, {1, 1, 1, 2}}};
  std::array<float, 12> values = {1, 3, 9, 9, 50, 20, 9, 9, 1, 2, 9, 9};
  const Buffer all = Must(Buffer::Upload(device(), values.data(), sizeof(values)));
  Must(Must(opencl::InstanceNorm::Create(device(), desc)).Run(Must(all.Batch(2, 16))));
  Must(all.Read(values.data()));
  EXPECT_THAT(values, testing::Pointwise(testing::FloatNear(1e-5f),
                                         {-1, 1, 9, 9, 1, -1, 9, 9, 1, 2, 9, 9}));
  EXPECT_TRUE(Refused(all.Batch(4, 16), "no batch in a buffer of 48"));
}

TEST_F(OpenCl, TunesOnceForEachDevice) {
  const TemporaryFolder cache;
  int tried = 0;
  const auto way = [&](size_t index) -> absl::StatusOr<opencl::Tuner::Trial> {
    ++tried;
    if (index == 0) return absl::InternalError("it does not build");
    if (index == 1) return [] { return absl::ResourceExhaustedError("it does not launch"); };
    return absl::OkStatus;
  };
  for (int start = 0; start < 2; ++start) {
    const Device opened = Must(Device::Open(DeviceType::kAny, cache.path()));
    EXPECT_EQ(Must(opencl::Tuner::Fastest(opened, "job", 3, way)), 2);
    EXPECT_EQ(tried, 3);
    EXPECT_TRUE(Refused(opencl::Tuner::Fastest(opened, "other", 0, way), "in no way"));
  }
}

TEST(DiskCache, GivesBackOnlyWhatWasStoredWhole) {
  const TemporaryFolder folder;
  const opencl::DiskCache cache(folder.path() / "new", "driver 1");
  const std::string value("a\0b", 3);
  cache.Store("key", value);
  EXPECT_EQ(cache.Find("key"), value);
  EXPECT_EQ(cache.Find("other"), std::nullopt);
  EXPECT_EQ(opencl::DiskCache(folder.path() / "new", "driver 2").Find("key"), std::nullopt);

  const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path() / "new");
  const std::string whole = ReadBytes(file);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      WriteBytes(file, damaged);
      EXPECT_EQ(cache.Find("key"), std::nullopt) << i;
    }
  }
  const opencl::DiskCache unwritable(file / "under a file", "");
  unwritable.Store("key", value);
  EXPECT_EQ(unwritable.Find("key"), std::nullopt);
}

TEST_F(OpenCl, ThreadsMayShareAnOperator) {
  const InstanceNormDesc desc = {{kF32, {1, 2, 9, 9}}};
  const auto norm = Must(opencl::InstanceNorm::Create(device(), desc));
  const auto work = [&](int seed) {
    Random random(seed);
    for (int round = 0; round < 200; ++round) {
      TestTensor tensor(desc.input);
      const DeviceTensor on_device = Upload(tensor.FillUniform(random, seed, 2 * seed));
      Must(norm.Run(on_device));
      reference::InstanceNorm(desc, tensor.data(), tensor.data());
      ASSERT_TRUE(Matches(on_device.Download(), tensor, {.abs = 1e-4}));
    }
  };
  const std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 5),
                                  std::jthread(work, 25)};
}

}  // namespace
}  // namespace spotter::test
