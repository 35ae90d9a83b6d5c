#include <latch>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "kernels/cpu/context.h"
#include "kernels/cpu/cores.h"
#include "kernels/cpu/isa.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

TEST(ThreadPoolTest, RunsEachIndexOnceForCallersThatCompete) {
  cpu::ThreadPool pool(4);
  const auto call = [&] {
    const cpu::ThreadPool::Busy busy(&pool);
    cpu::Context context(&pool);
    for (int loop = 0; loop < 3000; ++loop) {
      std::vector<int> visits(loop % 37);
      context.ParallelRanges(std::ssize(visits), 1 << 20,
                             [&](int64_t begin, int64_t end, cpu::Buffer&) {
                               for (int64_t i = begin; i < end; ++i) ++visits[i];
                             });
      ASSERT_THAT(visits, testing::Each(1));
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPoolTest, ALoneCallerGetsEveryThread) {
  cpu::ThreadPool pool(3);
  cpu::Context context(&pool);
  std::latch all_inside(3);
  std::vector<cpu::Buffer*> scratches(3);
  context.ParallelFor(3, [&](int64_t index, cpu::Buffer& scratch) {
    scratches[index] = &scratch;
    all_inside.arrive_and_wait();
  });
  EXPECT_EQ(std::set(scratches.begin(), scratches.end()).size(), 3);
}

TEST(ThreadPoolTest, BusyCallersTakeFromTheBudget) {
  cpu::ThreadPool pool(2);
  const cpu::ThreadPool::Busy first(&pool);
  EXPECT_EQ(pool.width(), 2);
  {
    const cpu::ThreadPool::Busy second(&pool);
    EXPECT_EQ(pool.width(), 1);
    cpu::Context(&pool).ParallelFor(100,
                                    [caller = std::this_thread::get_id()](int64_t, cpu::Buffer&) {
                                      EXPECT_EQ(std::this_thread::get_id(), caller);
                                    });
  }
  EXPECT_EQ(pool.width(), 2);
}

TEST(IsaTest, ALimitNeverRaisesTheChoice) {
  for (const cpu::Isa isa : cpu::SupportedIsas())
    EXPECT_EQ(Must(cpu::BestIsaUpTo(ToString(isa))), isa);
  EXPECT_EQ(Must(cpu::BestIsaUpTo("")), cpu::SupportedIsas().back());
  EXPECT_EQ(Must(cpu::BestIsaUpTo("baseline")), cpu::SupportedIsas().front());
  EXPECT_TRUE(Refused(cpu::BestIsaUpTo("avx3"), "\"avx3\""));
#if defined(__x86_64__)
  EXPECT_EQ(Must(cpu::BestIsaUpTo("avx512")), cpu::BestIsa());
  EXPECT_TRUE(Refused(cpu::CheckSupported(cpu::Isa::kNeon), "neon"));
#endif
}

TEST(CpuQuota, IsTheTightestOfTheGroupAndItsParents) {
  const auto quota = [](const std::string& groups,
                        const std::map<std::string, std::string>& files) {
    const TemporaryFolder root;
    const auto write = [&](const std::filesystem::path& file, const std::string& text) {
      std::filesystem::create_directories((root.path() / file).parent_path());
      WriteBytes(root.path() / file, text);
    };
    write("proc/self/cgroup", groups);
    for (const auto& [file, text] : files) write("sys/fs/cgroup/" + file, text);
    return cpu::CpuQuota(root.path());
  };
  EXPECT_EQ(quota("", {}), std::nullopt);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "150000 100000\n"}}), 1.5);
  EXPECT_EQ(quota("0::/a/b:c\n", {{"a/cpu.max", "50000 100000\n"}, {"a/b:c/cpu.max", "4 1\n"}}),
            0.5);
  // Docker shows a container its own group as the top.
  const std::string version_1 = "3:cpuset:/other\n2:cpu,cpuacct:/docker/1f\n";
  EXPECT_EQ(quota(version_1, {{"cpu/cpu.cfs_quota_us", "200000\n"},
                              {"cpu/cpu.cfs_period_us", "100000\n"},
                              {"cpu/other/cpu.cfs_quota_us", "1\n"},
                              {"cpu/other/cpu.cfs_period_us", "2\n"}}),
            2);
  EXPECT_EQ(
      quota(version_1, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
      std::nullopt);
}

}  // namespace
}  // namespace spotter::test
