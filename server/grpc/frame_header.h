#pragma once

#include <absl/status/status.h>
#include <grpcpp/support/byte_buffer.h>

#include "spotter/v1/detection.pb.h"

namespace spotter::server {

// What a stream must know of each frame, even of one that it will skip.
struct FrameHeader {
  v1::FrameInfo frame;
  bool keep = false;
};

// Reads that from a DetectStreamRequest, and steps over the picture without copying it. After an
// error, `header` has what came before the fault.
absl::Status SkimFrameHeader(grpc::ByteBuffer& bytes, FrameHeader& header);

}  // namespace spotter::server
