#include <latch>
#include <set>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "tests/support/status.h"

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

}  // namespace
}  // namespace spotter::test
