#pragma once

#include <functional>
#include <memory>

#include "server/core/reception.h"
#include "server/http/route.h"

namespace spotter::server {

// A picture that is posted: its way through the Reception and the Scheduler. Keep it until its
// reply has been sent, since a stop waits for that.
class Upload final : Scheduler::Job {
 public:
  struct Sender {
    std::string host;  // HTTP has one request on a connection at a time, so a host is one caller.
    int socket = 0;    // It must stay open until `end`.
    // These come on any thread. `begin` asks for the body, and may be left out. `end` comes once.
    std::function<void()> begin;
    std::function<void(HttpReply)> end;
  };

  // `bytes` is the most that the body may have.
  static absl::StatusOr<std::unique_ptr<Upload>> Admit(Reception& reception, const HttpRoute& route,
                                                       int64_t bytes, Sender sender);
  ~Upload() override;

  // These do nothing once it has been submitted or has ended.

  // Call it several times a second.
  void Tick();
  void Submit(HttpRequest request);
  void Fail(const absl::Status& status);

 private:
  Upload(Reception& reception, const HttpRoute& route, Sender sender);

  absl::Status CheckWanted() const override;
  absl::Status Run(const Scheduler::Turn& turn) override;
  void Finish(absl::Status status) override;

  Reception& reception_;
  const HttpRoute& route_;
  const Sender sender_;
  std::unique_ptr<Visit> visit_;
  HttpRequest request_;
  HttpReply reply_;
};

}  // namespace spotter::server
