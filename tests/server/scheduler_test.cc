#include <deque>

#include <gmock/gmock.h>

#include "server/core/scheduler.h"
#include "tests/server/held_job.h"
#include "tests/support/await.h"
#include "tests/support/status.h"

namespace spotter::server {
namespace {

using namespace std::chrono_literals;
using test::Await;
using test::Must;
using test::Refused;

TEST(Scheduler, QueuesInOrderAndRefusesWhenFull) {
  Scheduler scheduler({.threads = 1, .max_queue = 2});
  HeldJob first(scheduler);
  HeldJob second(scheduler);
  HeldJob third(scheduler);
  EXPECT_EQ(scheduler.load().admitted, 3);
  EXPECT_EQ(scheduler.load().queued, 2);
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("").status()));

  Must(first.Release());
  EXPECT_TRUE(scheduler.Admit("").ok());
  Await("the second job", [&] { return second.workspace != nullptr; });
  EXPECT_EQ(third.workspace, nullptr);

  scheduler.Close();
  EXPECT_TRUE(absl::IsUnavailable(scheduler.Admit("").status()));
  Must(second.Release());
  Must(third.Release());
  EXPECT_EQ(scheduler.load().admitted, 0);
}

TEST(Scheduler, GivesCallersTurnsThoughOneHasFilledIt) {
  Scheduler scheduler({.threads = 1, .max_queue = 3});
  std::deque<HeldJob> flood;
  for (int job = 0; job < 4; ++job) flood.emplace_back(scheduler, "flood");
  HeldJob modest(scheduler, "modest");
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("flood").status()));
  Must(flood[0].Release());
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler.Admit("flood").status()));
  Must(flood[1].Release());
  Await("the other caller's turn", [&] { return modest.workspace != nullptr; });
  EXPECT_EQ(flood[2].workspace, nullptr);
  for (HeldJob* job : {&modest, &flood[2], &flood[3]}) Must(job->Release());
}

TEST(Scheduler, NoticesAStuckWorker) {
  Scheduler scheduler({.stuck_after_ms = 20});
  HeldJob job(scheduler);
  Await("the alarm", [&] { return scheduler.HasStuckWorker(); });
  EXPECT_EQ(HealthOf(scheduler, "").status(), grpc::health::v1::HealthCheckResponse::NOT_SERVING);
  Must(job.Release());
  std::this_thread::sleep_for(40ms);
  EXPECT_FALSE(scheduler.HasStuckWorker());
}

TEST(Scheduler, RunsAnotherCallersJobInThePausesOfALongOne) {
  Scheduler scheduler({.threads = 1});
  HeldJob tiled(scheduler, "flood");
  HeldJob next(scheduler, "flood");
  Await("the first", [&] { return tiled.workspace != nullptr; });
  HeldJob modest(scheduler, "modest");
  tiled.Pause();
  Must(modest.Release());
  EXPECT_NE(modest.workspace, tiled.workspace.load());
  EXPECT_EQ(next.workspace, nullptr);
  Must(tiled.Release());
  Must(next.Release());
}

TEST(Scheduler, KeepsToOneWorkerUntilJobsOverlap) {
  Scheduler scheduler({.threads = 4, .max_queue = 0});
  HeldJob first(scheduler);
  Must(first.Release());
  for (int round = 0; round < 20; ++round) {
    HeldJob next(scheduler);
    Must(next.Release());
    EXPECT_EQ(next.workspace, first.workspace.load());
  }
  HeldJob held(scheduler);
  HeldJob beside(scheduler);
  Must(beside.Release());
  Must(held.Release());
  EXPECT_NE(beside.workspace, held.workspace.load());
}

TEST(Scheduler, OutlivesAJobThatRunsOutOfMemory) {
  Scheduler scheduler({.threads = 1, .max_queue = 0});
  EXPECT_TRUE(Refused(HeldJob(scheduler, "", /*out_of_memory=*/true).Release(), "no memory"));
  EXPECT_TRUE(HeldJob(scheduler).Release().ok());
}

}  // namespace
}  // namespace spotter::server
