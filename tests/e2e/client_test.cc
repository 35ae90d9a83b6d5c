// The C++ library against real servers that stop, die and freeze.

#include <malloc.h>

#include <array>
#include <atomic>
#include <future>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include "tests/e2e/calls.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;

// A thin strip is quick to run, and its width shows which frame a result belongs to.
v1::DetectRequest Frame(int sequence, int height = 1) {
  const int width = 500 + sequence % 100;
  v1::DetectRequest frame = RawRequest(v1::PIXEL_FORMAT_GRAY, width, height,
                                       std::string(static_cast<size_t>(width) * height, 'x'));
  frame.mutable_frame()->set_sequence(sequence);
  return frame;
}

// A stream that checks that each reply is the next frame's, and keeps their outcomes.
class CheckedStream {
 public:
  CheckedStream(const Client& client, bool keep)
      : stream_(client.OpenStream([this](const auto& reply) { Note(reply); }, {keep})) {}

  void Send(int height = 1) { stream_.Send(Frame(sent_++, height)); }

  // The outcomes since the last time: "result", "skipped" or an error's code.
  Strings Flush() {
    stream_.Flush();
    EXPECT_EQ(replies_, sent_);
    return std::exchange(outcomes_, {});
  }

  int replies() const { return replies_; }

 private:
  void Note(const v1::DetectStreamResponse& reply) {
    EXPECT_EQ(reply.frame().sequence(), replies_);
    if (reply.has_result()) {
      EXPECT_EQ(reply.result().image_width(), 500 + replies_ % 100);
    }
    const auto code = static_cast<absl::StatusCode>(reply.error().code());
    outcomes_.push_back(reply.has_result()    ? "result"
                        : reply.has_skipped() ? "skipped"
                                              : absl::StatusCodeToString(code));
    ++replies_;
  }

  int sent_ = 0;
  std::atomic<int> replies_ = 0;
  Strings outcomes_;
  Stream stream_;
};

// Calls of both kinds and a recording, of which none may fail.
class Traffic {
 public:
  explicit Traffic(const Client& client) : recording_(client, /*keep=*/true) {
    Repeat([&] {
      EXPECT_EQ(client.Detect(Frame(0)).status(), absl::OkStatus());
      ++calls_;
    });
    Repeat([&] {
      const auto ended = std::make_shared<std::promise<absl::Status>>();
      client.DetectAsync(Frame(0),
                         [ended](const auto& reply) { ended->set_value(reply.status()); });
      EXPECT_EQ(ended->get_future().get(), absl::OkStatus());
    });
    Repeat([&] { recording_.Send(); });
  }

  ~Traffic() {
    threads_.clear();
    EXPECT_THAT(recording_.Flush(), Each("result"));
  }

  void AwaitProgress() const {
    Await("calls and frames", [&, calls = calls_.load(), frames = recording_.replies()] {
      return calls_ > calls + 8 && recording_.replies() > frames + 8;
    });
  }

 private:
  void Repeat(const std::function<void()>& step) {
    threads_.emplace_back([step](const std::stop_token& stop) {
      while (!stop.stop_requested()) step();
    });
  }

  std::atomic<int> calls_ = 0;
  CheckedStream recording_;
  std::vector<std::jthread> threads_;
};

// A server that keeps its address when it is started again.
class Replica {
 public:
  const std::string& address() const { return address_; }
  bool HasServed() const { return server_->Metric(R"(spotter_requests_total{code="OK"})") > 0; }
  void Stop() { server_.reset(); }
  void Start() {
    server_ = std::make_unique<RunningServer>(Strings{"--grpc", address_, "--threads", "1"});
  }

 private:
  LoopbackSocket reservation_;
  std::string address_ = reservation_.ReserveAddress();
  std::unique_ptr<RunningServer> server_;
};

ClientOptions Patient(const std::string& server) {
  return {.server = server, .timeout = kForever, .retry_time = kForever};
}

TEST(ClientLibrary, SpreadsCallsAndFailsNoneInARollingRestart) {
  std::array<Replica, 3> replicas;
  Strings addresses;
  for (Replica& replica : replicas) {
    replica.Start();
    addresses.push_back(replica.address());
  }
  const Client client(Patient("ipv4:" + absl::StrJoin(addresses, ",")));
  const Traffic traffic(client);
  for (Replica& replica : replicas) {
    Await("a call to this replica", [&] { return replica.HasServed(); });
    replica.Stop();
    traffic.AwaitProgress();
    replica.Start();
    Await("a call to the new replica", [&] { return replica.HasServed(); });
  }
}

TEST(ClientLibrary, RenewsOldConnectionsAndStreamsUnnoticed) {
  const RunningServer server({"--max-connection-age-s", "1"});
  const Client client(Patient(server.grpc()));
  const Traffic traffic(client);
  CheckedStream camera(client, /*keep=*/false);
  for (const auto end = std::chrono::steady_clock::now() + 2500ms;
       std::chrono::steady_clock::now() < end;) {
    camera.Send();
    std::this_thread::sleep_for(5ms);
  }
  EXPECT_THAT(camera.Flush(), Each(testing::AnyOf("result", "skipped")));
  traffic.AwaitProgress();
}

TEST(ClientLibrary, OutlastsItsOnlyServerBeingKilled) {
  Replica successor;
  ServerProcess doomed({"--grpc", successor.address()});
  const Client client(Patient(successor.address()));
  Must(client.WaitForServer(kForever));
  const Traffic traffic(client);
  traffic.AwaitProgress();
  doomed.Signal(SIGKILL);
  doomed.Wait();
  successor.Start();
  traffic.AwaitProgress();
}

TEST(ClientLibrary, FailsAtOnceUntilItsServerHasComeUp) {
  Replica replica;
  // Were it to retry an address that has never answered, this would take for ever.
  const Client client(Patient(replica.address()));
  EXPECT_TRUE(absl::IsUnavailable(client.Detect(Frame(0)).status()));
  replica.Start();
  Await("a result", [&] { return client.Detect(Frame(0)).ok(); });
}

TEST(ClientLibrary, GivesUpOnALostServerAndFindsItAgain) {
  Replica replica;
  replica.Start();
  const Client client({.server = replica.address(), .timeout = kForever, .retry_time = 50ms});
  CheckedStream camera(client, /*keep=*/false);
  camera.Send();
  EXPECT_THAT(camera.Flush(), ElementsAre("result"));

  replica.Stop();
  EXPECT_TRUE(absl::IsUnavailable(client.Detect(Frame(0)).status()));
  for (int frame = 0; frame < 5; ++frame) camera.Send();
  EXPECT_THAT(camera.Flush(), Each("UNAVAILABLE"));

  replica.Start();
  Await("a result", [&] {
    camera.Send();
    return camera.Flush() == Strings{"result"};
  });
}

size_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(ClientLibrary, KeepsACameraMovingAndSmallWhileTheServerIsFrozen) {
  const RunningServer server;
  const Client client(Patient(server.grpc()));
  CheckedStream camera(client, /*keep=*/false);
  camera.Send();
  camera.Flush();

  server.Signal(SIGSTOP);
  const size_t before = HeapInUse();
  for (int frame = 0; frame < 600; ++frame) camera.Send(/*height=*/2000);  // Over 600 MB.
  EXPECT_LT(HeapInUse(), before + (20 << 20));
  server.Signal(SIGCONT);
  const Strings outcomes = camera.Flush();
  EXPECT_THAT(outcomes, Each(testing::AnyOf("result", "skipped")));
  EXPECT_EQ(outcomes.back(), "result") << "the newest frame is the one to keep";
}

TEST(ClientLibrary, FailsTheFramesThatAFrozenServerSitsOn) {
  const RunningServer server;
  const Client client({.server = server.grpc(), .timeout = 200ms});
  CheckedStream recording(client, /*keep=*/true);
  const auto await_result = [&] {
    Await("a result", [&] {
      recording.Send();
      return recording.Flush() == Strings{"result"};
    });
  };
  await_result();
  server.Signal(SIGSTOP);
  // The signal takes a moment.
  Await("a freeze", [&] { return absl::IsDeadlineExceeded(client.Detect(Frame(0)).status()); });
  for (int frame = 0; frame < 8; ++frame) recording.Send();
  EXPECT_THAT(recording.Flush(), Each("DEADLINE_EXCEEDED"));
  server.Signal(SIGCONT);
  await_result();
}

TEST(ClientLibrary, AnswersBadFramesInTheirTurn) {
  const RunningServer server({}, {"SPOTTER_TOKEN=secret"});
  ClientOptions options = Patient(server.grpc());
  CheckedStream stranger(Client(options), /*keep=*/true);
  stranger.Send();
  EXPECT_THAT(stranger.Flush(), ElementsAre("UNAUTHENTICATED"));

  options.token = "secret";
  CheckedStream recording(Client(options), /*keep=*/true);
  for (const int height : {1, 0, 90'000, 1}) recording.Send(height);
  EXPECT_THAT(recording.Flush(),
              ElementsAre("result", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "result"));
}

TEST(ClientLibrary, EndsItsCallsAndDropsItsFramesWhenDestroyed) {
  const RunningServer server;
  int results = 0;
  {
    const Client client(Patient(server.grpc()));
    for (int call = 0; call < 4; ++call)
      client.DetectAsync(Frame(call), [&](const auto& reply) { results += reply.ok() ? 1 : 0; });
    CheckedStream dropped(client, /*keep=*/true);
    for (int frame = 0; frame < 8; ++frame) dropped.Send();
  }
  EXPECT_EQ(results, 4);
  Await("the stream to close", [&] { return server.Metric("spotter_streams") == 0; });
}

}  // namespace
}  // namespace spotter::test
