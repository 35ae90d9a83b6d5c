#include <deque>
#include <map>

#include <gmock/gmock.h>

#include "server/core/backend.h"
#include "server/http/server.h"
#include "tests/e2e/loopback_socket.h"
#include "tests/support/status.h"

namespace spotter::server {
namespace {

using test::Must;
using testing::HasSubstr;

class IntakeTest : public testing::Test {
 protected:
  static constexpr int64_t kMiB = 1 << 20;

  // Each is known by its index, and its connection by the port.
  void Claim(int port, int64_t mib, Intake::Kind kind = Intake::Kind::kStream) {
    const auto index = claims_.size();
    connections_.push_back(intake_.Join(absl::StrCat("ipv4:127.0.0.1:", port)));
    claims_.emplace_back().emplace(
        intake_, *connections_.back(), kind, mib * kMiB,
        [this, index] { absl::StrAppend(&begun_, index); },
        [this, index](const absl::Status& status) {
          refusals_[index] = std::string(status.message());
          claims_[index].reset();
        });
  }
  std::string Begun(const std::optional<ReceivedBytes>& survey = {}) {
    if (survey) intake_.Survey(*survey);
    intake_.BeginReads();
    return begun_;
  }

  Intake intake_{100 * kMiB};
  std::vector<std::shared_ptr<Intake::Connection>> connections_;
  std::deque<std::optional<Intake::Claim>> claims_;
  std::string begun_;
  std::map<size_t, std::string> refusals_;
};

TEST_F(IntakeTest, GivesRoomFirstToThoseWhoHaveNone) {
  for (int i = 0; i < 3; ++i) Claim(1, 40);
  Claim(2, 40);
  Claim(3, 40, Intake::Kind::kCall);
  Claim(4, 1);
  EXPECT_EQ(Begun(), "015");
  claims_[0]->Arrived(40 * kMiB);
  claims_[1]->Arrived(15 * kMiB);
  EXPECT_EQ(Begun(), "0154");
  EXPECT_EQ(intake_.held_bytes(), 55 * kMiB);
  claims_[0].reset();
  EXPECT_EQ(Begun(), "01543");
}

TEST_F(IntakeTest, WaitsForSlowUploadsButNotForSilentCameras) {
  // Two uploads, a large frame that is held back, a small one, and nothing.
  for (int port = 0; port < 5; ++port) Claim(port, 40);
  const auto survey = [&](int64_t first, int64_t second) {
    return Begun(ReceivedBytes{{0, first * kMiB}, {1, second * kMiB}, {2, kMiB}, {3, 90'000}});
  };
  EXPECT_EQ(survey(1, 1), "01");
  for (int mib = 2; mib < 30; ++mib) EXPECT_EQ(survey(mib, mib), "0134");
  EXPECT_EQ(survey(30, 29), "01342");
  EXPECT_THAT(refusals_, testing::IsEmpty());
}

TEST_F(IntakeTest, RefusesOnlyWhatOverrunsItWhenSilentCamerasWake) {
  ReceivedBytes received;
  for (int port = 0; port < 6; ++port) {
    Claim(port, 1);
    received[port] = 300;
  }
  Begun(received);
  Begun(ReceivedBytes{
      {0, 50 * kMiB}, {1, 38 * kMiB}, {2, 36 * kMiB}, {3, 35 * kMiB}, {4, 90'000}, {5, 300}});
  using testing::Pair;
  EXPECT_THAT(refusals_,
              testing::ElementsAre(Pair(0, HasSubstr("40 MiB")), Pair(2, HasSubstr("busy")),
                                   Pair(3, HasSubstr("busy"))));
}

TEST_F(IntakeTest, DoesNotBlameASilentCameraForItsConnectionsRefusedCalls) {
  Claim(1, 1);
  for (int64_t survey = 1; survey < 10; ++survey) {
    intake_.Join("ipv4:127.0.0.1:1");
    Begun(ReceivedBytes{{1, survey * 20 * kMiB}});
  }
  EXPECT_THAT(refusals_, testing::IsEmpty());
}

TEST(ReceivedBytes, LeaveOutAPortThatTwoConnectionsHaveAsTheirPeers) {
  const auto models = Must(ModelStore::Load({DetectorOptions()}));
  Backend backend(*models, {});
  auto http = Must(HttpServer::Start({"127.0.0.1", 0}, {}, backend));
  const int port = http->address().port;
  const test::LoopbackSocket first(ToString(http->address()));
  EXPECT_TRUE(CountReceivedBytes().contains(port));
  const test::LoopbackSocket second(ToString(http->address()));
  EXPECT_FALSE(CountReceivedBytes().contains(port));
}

}  // namespace
}  // namespace spotter::server
