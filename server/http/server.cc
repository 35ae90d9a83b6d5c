#include "server/http/server.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "kernels/status.h"
#include "proto/limits.h"
#include "server/http/upload.h"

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
constexpr std::chrono::milliseconds kTick{100};
// Of a request's headers, and of a body that is no picture.
constexpr size_t kMaxTextBytes = 16 << 10;
// The most that Beast reads at once.
constexpr size_t kReadBytes = 64 << 10;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
// The page loads nothing from elsewhere, runs no text as code, and appears in no other page.
constexpr char kContentPolicy[] = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'";

// Kept alive by the operations that it has pending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& context, Tcp::socket socket, const HttpRoutes& routes,
             Backend& backend)
      : context_(context), socket_(std::move(socket)), routes_(routes), backend_(backend) {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
  }

  void ReadHeaders() {
    active_at_ = Clock::now();
    route_ = nullptr;
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxTextBytes);
    parser_->body_limit(UINT64_MAX);  // Until the route is known.
    http::async_read_header(socket_, buffer_, *parser_, Then(&Connection::OnHeaders));
  }

  void Close() {
    ErrorCode ignored;
    socket_.close(ignored);
  }

  // Not while it holds a place.
  bool is_closable() const { return socket_.is_open() && (upload_ == nullptr || replying_); }
  Clock::time_point active_at() const { return active_at_; }

 private:
  using Parser = http::request_parser<http::string_body>;

  // One type for all handlers, which keeps Beast's templates few.
  struct Handler {
    std::shared_ptr<Connection> self;
    void (Connection::*step)(ErrorCode);
    void operator()(ErrorCode error, size_t /*bytes*/ = 0) const { (*self.*step)(error); }
  };
  Handler Then(void (Connection::*step)(ErrorCode)) { return {shared_from_this(), step}; }

  // A function by which any thread has this one take the step.
  template <typename... Arguments>
  std::function<void(Arguments...)> Posted(void (Connection::*step)(Arguments...)) {
    return [&context = context_, weak = weak_from_this(), step](Arguments... arguments) {
      asio::post(context, [weak, step, ... moved = std::move(arguments)]() mutable {
        if (const auto self = weak.lock()) (*self.*step)(std::move(moved)...);
      });
    };
  }

  void OnHeaders(ErrorCode error) {
    if (error == http::error::end_of_stream || !socket_.is_open()) return;
    if (error) return Reply(ErrorReply(Invalid(error.message())));
    const Parser::value_type& message = parser_->get();
    const std::string target(message.target());
    const size_t mark = target.find('?');
    request_ = {.path = target.substr(0, mark),
                .query = mark == target.npos ? "" : target.substr(mark + 1),
                .authorization = std::string(message[http::field::authorization]),
                .content_type = std::string(message[http::field::content_type]),
                .fetch_site = std::string(message["Sec-Fetch-Site"]),
                .host = std::string(message[http::field::host]),
                .origin = std::string(message[http::field::origin])};
    route_ = FindRoute(routes_, request_.path);
    if (route_ == nullptr) return Reply(ErrorReply(absl::NotFoundError("there is no such path")));
    const bool gets = message.method() == http::verb::get || message.method() == http::verb::head;
    if (route_->posted ? message.method() != http::verb::post : !gets)
      return Reply(ErrorReply(405, absl::StrCat("this path takes only ", AllowedMethods())));
    if (const absl::Status status = Accept(); !status.ok()) {
      if (route_->compute) backend_.metrics.RecordRequest(status.code(), {});
      Reply(ErrorReply(status));
    }
  }

  const char* AllowedMethods() const { return route_->posted ? "POST" : "GET, HEAD"; }
  uint64_t BodyLimit() const { return route_->compute ? kMaxRequestBytes : kMaxTextBytes; }
  // A body in chunks does not tell its size.
  uint64_t MostBodyBytes() const {
    return parser_->chunked() ? BodyLimit() : parser_->content_length().value_or(0);
  }
  absl::Status TooLarge() const {
    if (route_->compute) return CheckRequestSize(SIZE_MAX);
    return Invalid("this path takes a body of up to ", kMaxTextBytes, " bytes");
  }

  absl::Status Accept() {
    if (route_->check) SPOTTER_RETURN_IF_ERROR(route_->check(request_));
    if (MostBodyBytes() > BodyLimit()) return TooLarge();
    if (!route_->compute) {
      ReadBody();
      return absl::OkStatus();
    }
    ErrorCode ignored;
    SPOTTER_ASSIGN_OR_RETURN(
        upload_, Upload::Admit(backend_.reception, *route_, static_cast<int64_t>(MostBodyBytes()),
                               {.host = socket_.remote_endpoint(ignored).address().to_string(),
                                .socket = socket_.native_handle(),
                                .begin = Posted(&Connection::ReadBody),
                                .end = Posted(&Connection::OnUploadEnded)}));
    AwaitTick();
    return absl::OkStatus();
  }

  void ReadBody() {
    if (parser_->is_done()) return OnBody({});
    receiving_ = true;
    parser_->body_limit(BodyLimit());
    parser_->eager(true);
    parser_->get().body().reserve(MostBodyBytes());
    buffer_.reserve(kReadBytes);
    // Without an answer, curl waits for a second before it sends a large file.
    if (absl::EqualsIgnoreCase(std::string(parser_->get()[http::field::expect]), "100-continue"))
      return asio::async_write(socket_, asio::buffer(kContinue), Then(&Connection::OnBody));
    OnBody({});
  }

  // A piece at a time, so that a refusal need not wait for the rest.
  void OnBody(ErrorCode error) {
    if (!error && !refusal_ && !parser_->is_done())
      return http::async_read_some(socket_, buffer_, *parser_, Then(&Connection::OnBody));
    receiving_ = false;
    if (auto refusal = std::exchange(refusal_, std::nullopt)) return Reply(*std::move(refusal));
    if (error) return upload_ ? upload_->Fail(CauseOf(error)) : Reply(ErrorReply(CauseOf(error)));
    HttpRequest request = std::move(request_);
    request.body = std::move(parser_->get().body());
    if (upload_) return upload_->Submit(std::move(request));
    absl::StatusOr<HttpReply> reply = route_->answer(request);
    Reply(reply.ok() ? *std::move(reply) : ErrorReply(reply.status()));
  }

  absl::Status CauseOf(ErrorCode error) const {
    if (error == http::error::body_limit) return TooLarge();
    if (error == http::error::partial_message || error == asio::error::connection_reset)
      return absl::CancelledError("the client left before the end of its request");
    return Invalid(error.message());
  }

  void OnUploadEnded(HttpReply reply) {
    if (!receiving_) return Reply(std::move(reply));
    refusal_ = std::move(reply);
    Interrupt();
  }

  void Interrupt() {
    ErrorCode ignored;
    socket_.cancel(ignored);
  }

  void AwaitTick() {
    timer_.expires_after(kTick);
    timer_.async_wait(Then(&Connection::OnTick));
  }

  void OnTick(ErrorCode error) {
    if (error || upload_ == nullptr) return;
    upload_->Tick();
    if (refusal_) Interrupt();  // The first may have come between two reads.
    const Patience& patience = backend_.reception.patience();
    const auto limit = backend_.scheduler.closed() ? patience.when_stopping : patience.usual;
    if (replying_ && Clock::now() - active_at_ >= limit) Close();
    AwaitTick();
  }

  void Reply(HttpReply reply) {
    active_at_ = Clock::now();
    replying_ = true;
    const Parser::value_type& message = parser_->get();
    response_ = {};
    response_.version(message.version());
    response_.result(reply.status);
    response_.keep_alive(parser_->is_done() && message.keep_alive() &&
                         !backend_.scheduler.closed());
    response_.set(http::field::content_type, reply.content_type);
    response_.set("Content-Security-Policy", kContentPolicy);
    response_.set("X-Content-Type-Options", "nosniff");
    if (reply.status == 401) response_.set(http::field::www_authenticate, "Bearer");
    if (reply.status == 405) response_.set(http::field::allow, AllowedMethods());
    response_.content_length(reply.body.size());
    if (message.method() != http::verb::head) response_.body() = std::move(reply.body);
    parser_.reset();
    http::async_write(socket_, response_, Then(&Connection::OnReplied));
  }

  void OnReplied(ErrorCode error) {
    replying_ = false;
    upload_.reset();
    timer_.cancel();
    std::string().swap(response_.body());
    if (error) return;
    if (response_.keep_alive()) return ReadHeaders();
    socket_.shutdown(Tcp::socket::shutdown_send, error);
    Discard(error);
  }

  // Most clients read the reply only once they have sent everything. Were the socket closed
  // before that, they would see a reset in place of the refusal.
  void Discard(ErrorCode error) {
    if (error) return;
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kReadBytes), Then(&Connection::Discard));
  }

  asio::io_context& context_;
  Tcp::socket socket_;
  const HttpRoutes& routes_;
  Backend& backend_;
  asio::steady_timer timer_{context_};
  Clock::time_point active_at_;
  boost::beast::flat_buffer buffer_{kReadBytes};

  // Of the present request.
  std::unique_ptr<Parser> parser_;
  HttpRequest request_;
  const HttpRoute* route_ = nullptr;
  std::unique_ptr<Upload> upload_;
  bool receiving_ = false;
  std::optional<HttpReply> refusal_;  // It waits for the read in progress to end.
  bool replying_ = false;
  http::response<http::string_body> response_;
};

}  // namespace

class HttpServer::Listener {
 public:
  // Throws if it cannot listen.
  Listener(const Address& address, HttpRoutes routes, Backend& backend)
      : routes_(std::move(routes)),
        backend_(backend),
        acceptor_(context_, {asio::ip::make_address(address.ip), address.port}),
        address_{address.ip, acceptor_.local_endpoint().port()} {
    Accept();
    Sweep();
    thread_ = std::jthread([this] { context_.run(); });
  }

  ~Listener() {
    backend_.reception.Drain();
    context_.stop();
  }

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
      const auto connection =
          std::make_shared<Connection>(context_, std::move(socket), routes_, backend_);
      connections_.push_back(connection);
      connection->ReadHeaders();
      Accept();
    });
  }

  std::vector<std::shared_ptr<Connection>> Closable() {
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    std::vector<std::shared_ptr<Connection>> closable(connections_.begin(), connections_.end());
    std::erase_if(closable, [](const auto& connection) { return !connection->is_closable(); });
    return closable;
  }

  void MakeRoom() {
    const std::vector<std::shared_ptr<Connection>> closable = Closable();
    if (closable.size() < kMaxConnections) return;
    (*std::ranges::min_element(closable, {}, &Connection::active_at))->Close();
  }

  void Sweep() {
    for (const std::shared_ptr<Connection>& connection : Closable()) {
      if (Clock::now() - connection->active_at() > kIdleTime) connection->Close();
    }
    sweep_timer_.expires_after(kSweepInterval);
    sweep_timer_.async_wait([this](ErrorCode) { Sweep(); });
  }

  const HttpRoutes routes_;
  Backend& backend_;
  asio::io_context context_;
  Tcp::acceptor acceptor_;
  const Address address_;
  asio::steady_timer retry_timer_{context_};
  asio::steady_timer sweep_timer_{context_};
  std::vector<std::weak_ptr<Connection>> connections_;
  std::jthread thread_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              HttpRoutes routes, Backend& backend) {
  try {
    return std::unique_ptr<HttpServer>(
        new HttpServer(std::make_unique<Listener>(address, std::move(routes), backend)));
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", ToString(address), ": ", error.code().message()));
  }
}

HttpServer::HttpServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

HttpServer::~HttpServer() = default;

const Address& HttpServer::address() const { return listener_->address(); }

}  // namespace spotter::server
