#pragma once

#include <csignal>
#include <string>

#include <gtest/gtest.h>

#include "clients/cpp/client.h"
#include "tests/e2e/loopback_socket.h"
#include "tests/support/await.h"
#include "tests/support/process.h"

namespace spotter::test {

// spotter-server on free loopback ports, unless its flags name others.
class ServerProcess : public Process {
 public:
  explicit ServerProcess(const Strings& flags, Strings environment = {})
      : Process(SPOTTER_SERVER, flags, WithFreePorts(std::move(environment))) {}

 private:
  static Strings WithFreePorts(Strings environment) {
    environment.insert(environment.end(), {"SPOTTER_GRPC=127.0.0.1:0", "SPOTTER_HTTP=127.0.0.1:0"});
    return environment;
  }
};

inline double MetricIn(const std::string& page, const std::string& series) {
  const size_t line = page.find("\n" + series + " ");
  if (line == std::string::npos) throw std::runtime_error("there is no series " + series);
  return std::stod(page.substr(line + series.size() + 2));
}

// One that is ready, and must stop cleanly at the end of the test.
class RunningServer : public ServerProcess {
 public:
  explicit RunningServer(const Strings& flags = {}, const Strings& environment = {})
      : ServerProcess(flags, environment),
        grpc_(AwaitLogged("ready: grpc ")),
        http_(AwaitLogged(", http ")) {}

  ~RunningServer() {
    Signal(SIGTERM);
    EXPECT_EQ(Wait(), 0) << err();
  }

  const std::string& grpc() const { return grpc_; }
  const std::string& http() const { return http_; }
  const Client& client() const { return client_; }

  // The whole HTTP reply.
  std::string Get(const std::string& path) const {
    return LoopbackSocket(http_)
        .Send("GET " + path + " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n")
        .ReadToEnd();
  }

  double Metric(const std::string& series) const { return MetricIn(Get("/metrics"), series); }

 private:
  // The word that follows `prefix` in the log.
  std::string AwaitLogged(const std::string& prefix) {
    Await("the server to start", [&] { return HasEnded() || err().contains(prefix); });
    const std::string log = err();
    if (HasEnded()) throw std::runtime_error("the server has ended: " + log);
    const size_t start = log.find(prefix) + prefix.size();
    return log.substr(start, log.find_first_of(",\"\n", start) - start);
  }

  std::string grpc_;
  std::string http_;
  Client client_{{.server = grpc_, .timeout = kForever, .retry_time = {}}};
};

}  // namespace spotter::test
