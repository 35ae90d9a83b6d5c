#include "server/http/upload.h"

#include <poll.h>

#include <utility>

#include "kernels/status.h"

namespace spotter::server {

Upload::Upload(Reception& reception, const HttpRoute& route, Sender sender)
    : reception_(reception), route_(route), sender_(std::move(sender)) {}

absl::StatusOr<std::unique_ptr<Upload>> Upload::Admit(Reception& reception, const HttpRoute& route,
                                                      int64_t bytes, Sender sender) {
  std::unique_ptr<Upload> upload(new Upload(reception, route, std::move(sender)));
  const Sender& from = upload->sender_;
  const Reception::Lock lock(reception);
  std::shared_ptr<Intake::Connection> connection = reception.intake().Join(from.host);
  SPOTTER_ASSIGN_OR_RETURN(Scheduler::Ticket ticket, reception.Admit(from.host, *connection));
  upload->visit_ = std::make_unique<Visit>(
      reception, std::move(ticket), std::move(connection), Intake::Kind::kUpload, bytes,
      Visit::Callbacks{from.begin,
                       [&from](const absl::Status& status) { from.end(ErrorReply(status)); }});
  return upload;
}

Upload::~Upload() {
  const Reception::Lock lock(reception_);
  visit_.reset();
}

void Upload::Tick() {
  if (const absl::Status wanted = CheckWanted(); !wanted.ok()) return Fail(wanted);
  const Reception::Lock lock(reception_);
  visit_->Tick();
}

void Upload::Submit(HttpRequest request) {
  const Reception::Lock lock(reception_);
  if (!visit_->receiving()) return;
  request_ = std::move(request);
  visit_->Submit(request_.body.size(), *this);
}

void Upload::Fail(const absl::Status& status) {
  const Reception::Lock lock(reception_);
  if (visit_->receiving()) visit_->Refuse(status);
}

// HTTP has no deadlines: a client that gives up, as Frigate does after 0.1 s, just leaves.
absl::Status Upload::CheckWanted() const {
  pollfd socket = {.fd = sender_.socket, .events = POLLRDHUP};
  if (poll(&socket, 1, 0) <= 0) return absl::OkStatus();
  return absl::CancelledError("the client has closed the connection");
}

absl::Status Upload::Run(const Scheduler::Turn& turn) {
  SPOTTER_ASSIGN_OR_RETURN(reply_, route_.compute(request_, turn));
  return absl::OkStatus();
}

void Upload::Finish(absl::Status status) {
  std::string().swap(request_.body);
  if (!status.ok()) reply_ = ErrorReply(status);
  // The lock also holds off the destructor until `end` has returned.
  const Reception::Lock lock(reception_);
  visit_->End(status);
  sender_.end(std::move(reply_));
}

}  // namespace spotter::server
