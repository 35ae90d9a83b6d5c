#include "server/http/server.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace spotter::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;
using Tcp = asio::ip::tcp;

// Longer than Prometheus's default interval, so that it keeps its connection.
constexpr std::chrono::seconds kIdleTime{90};
constexpr std::chrono::seconds kSweepInterval{5};
constexpr std::chrono::milliseconds kAcceptRetry{100};
// No route takes a body.
constexpr size_t kMaxRequestBytes = 16 << 10;

HttpReply Route(const HttpRoutes& routes, const http::request<http::string_body>& request) {
  const std::string path(request.target().substr(0, request.target().find('?')));
  const auto route = routes.find(path);
  if (route == routes.end()) return {404, "not found\n"};
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    return {405, "only GET and HEAD are allowed\n"};
  }
  return route->second();
}

// Kept alive by the operation that it has pending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, const HttpRoutes& routes)
      : socket_(std::move(socket)), routes_(routes) {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
  }

  void Read() {
    active_at_ = Clock::now();
    parser_.emplace().body_limit(kMaxRequestBytes);
    http::async_read(socket_, buffer_, *parser_,
                     [self = shared_from_this()](ErrorCode error, size_t) { self->OnRead(error); });
  }

  void Close() {
    ErrorCode ignored;
    socket_.close(ignored);
  }

  Clock::time_point active_at() const { return active_at_; }

 private:
  void OnRead(ErrorCode error) {
    if (error == http::error::end_of_stream) return;
    const http::request<http::string_body>& request = parser_->get();
    HttpReply reply = error ? HttpReply{400, error.message() + "\n"} : Route(routes_, request);
    response_ = {};
    response_.version(request.version());
    response_.result(reply.status);
    response_.keep_alive(!error && request.keep_alive());
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::allow, "GET, HEAD");
    response_.content_length(reply.body.size());
    if (request.method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode failed, size_t) {
      if (!failed && self->response_.keep_alive()) self->Read();
    });
  }

  Tcp::socket socket_;
  const HttpRoutes& routes_;
  Clock::time_point active_at_;
  boost::beast::flat_buffer buffer_{kMaxRequestBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

class HttpServer::Listener {
 public:
  // Throws if it cannot listen.
  Listener(const Address& address, HttpRoutes routes)
      : routes_(std::move(routes)),
        acceptor_(context_, {asio::ip::make_address(address.ip), address.port}),
        address_{address.ip, acceptor_.local_endpoint().port()} {
    Accept();
    Sweep();
    thread_ = std::jthread([this] { context_.run(); });
  }

  ~Listener() { context_.stop(); }

  const Address& address() const { return address_; }

 private:
  void Accept() {
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (error) {  // Out of descriptors, most likely: an immediate retry would spin.
        retry_timer_.expires_after(kAcceptRetry);
        retry_timer_.async_wait([this](ErrorCode) { Accept(); });
        return;
      }
      MakeRoom();
      const auto connection = std::make_shared<Connection>(std::move(socket), routes_);
      connections_.push_back(connection);
      connection->Read();
      Accept();
    });
  }

  void MakeRoom() {
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    if (connections_.size() < kMaxConnections) return;
    const auto idlest = std::ranges::min_element(
        connections_, {}, [](const auto& connection) { return connection.lock()->active_at(); });
    idlest->lock()->Close();
    connections_.erase(idlest);
  }

  void Sweep() {
    for (const std::weak_ptr<Connection>& entry : connections_) {
      const std::shared_ptr<Connection> connection = entry.lock();
      if (connection && Clock::now() - connection->active_at() > kIdleTime) connection->Close();
    }
    sweep_timer_.expires_after(kSweepInterval);
    sweep_timer_.async_wait([this](ErrorCode) { Sweep(); });
  }

  const HttpRoutes routes_;
  asio::io_context context_;
  Tcp::acceptor acceptor_;
  const Address address_;
  asio::steady_timer retry_timer_{context_};
  asio::steady_timer sweep_timer_{context_};
  std::vector<std::weak_ptr<Connection>> connections_;
  std::jthread thread_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              HttpRoutes routes) {
  try {
    return std::unique_ptr<HttpServer>(
        new HttpServer(std::make_unique<Listener>(address, std::move(routes))));
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", ToString(address), ": ", error.code().message()));
  }
}

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

HttpServer::~HttpServer() = default;

const Address& HttpServer::address() const { return listener_->address(); }

}  // namespace spotter::server
