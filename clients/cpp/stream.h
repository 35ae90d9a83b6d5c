#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "spotter/v1/detection.pb.h"

namespace spotter {

class Connection;

struct StreamOptions {
  // By default a newer frame replaces one that still waits, so results stay fresh. Set this for a
  // recording: Send waits instead, and nothing is skipped.
  bool keep_every_frame = false;
};

// The frames of one camera, from Client::OpenStream. Each gets exactly one reply, in the order
// sent: a result, a skip or an error. When the server ends the call, another is opened and gets the
// unanswered frames. If that fails too they get the error, and the next frame tries again.
class Stream {
 public:
  using OnReply = std::function<void(const v1::DetectStreamResponse&)>;

  // Drops the frames that have no reply yet.
  ~Stream();
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;

  // Copies the frame. A camera does not wait for the server or the network.
  void Send(const v1::DetectRequest& frame);
  // Waits until every frame has had its reply.
  void Flush();

  // For a caller that must stay responsive. Each waits up to `patience`, and tells whether Send,
  // or Flush, would now return at once.
  bool WaitForRoom(std::chrono::milliseconds patience);
  bool WaitForReplies(std::chrono::milliseconds patience);

 private:
  friend class Client;
  class State;

  Stream(std::shared_ptr<Connection> connection, OnReply on_reply, StreamOptions options);

  std::unique_ptr<State> state_;
};

}  // namespace spotter
