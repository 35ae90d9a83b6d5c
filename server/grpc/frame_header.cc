#include "server/grpc/frame_header.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "kernels/status.h"
#include "server/core/api.h"

namespace spotter::server {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr uint32_t kRequestTag = WireFormatLite::MakeTag(
    v1::DetectStreamRequest::kRequestFieldNumber, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
constexpr uint32_t kKeepTag = WireFormatLite::MakeTag(
    v1::DetectStreamRequest::kKeepEveryFrameFieldNumber, WireFormatLite::WIRETYPE_VARINT);
constexpr uint32_t kFrameTag = WireFormatLite::MakeTag(v1::DetectRequest::kFrameFieldNumber,
                                                       WireFormatLite::WIRETYPE_LENGTH_DELIMITED);

// A request has a handful. Millions of tiny ones would hold up the thread that serves all calls.
constexpr int kMaxHeaderFields = 1000;

absl::Status Malformed() {
  return Invalid("the request is not a valid spotter.v1.DetectStreamRequest");
}

class Skimmer {
 public:
  Skimmer(grpc::ByteBuffer& bytes, FrameHeader& header) : reader_(&bytes), header_(header) {}

  // Reads the fields of the outer message, or of the DetectRequest in it.
  absl::Status ReadFields(int length, bool outer) {
    const CodedInputStream::Limit outside = input_.PushLimit(length);
    while (input_.BytesUntilLimit() > 0) {
      const uint32_t tag = input_.ReadTag();
      if (++fields_ > kMaxHeaderFields || WireFormatLite::GetTagFieldNumber(tag) == 0 ||
          WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_START_GROUP) {
        return Malformed();
      }
      if (tag == (outer ? kRequestTag : kFrameTag)) {
        int size = 0;
        if (!input_.ReadVarintSizeAsInt(&size) || size > input_.BytesUntilLimit())
          return Malformed();
        SPOTTER_RETURN_IF_ERROR(outer ? ReadFields(size, false) : ReadFrameInfo(size));
      } else if (outer && tag == kKeepTag) {
        uint64_t value = 0;
        if (!input_.ReadVarint64(&value)) return Malformed();
        header_.keep = value != 0;
      } else if (!WireFormatLite::SkipField(&input_, tag)) {
        return Malformed();
      }
    }
    input_.PopLimit(outside);
    return absl::OkStatus();
  }

 private:
  absl::Status ReadFrameInfo(int size) {
    SPOTTER_RETURN_IF_ERROR(CheckFrameInfoSize(frame_bytes_ += size));
    std::string bytes;
    v1::FrameInfo frame;
    if (!input_.ReadString(&bytes, size) || !frame.ParseFromString(bytes)) return Malformed();
    header_.frame.MergeFrom(frame);
    return absl::OkStatus();
  }

  grpc::ProtoBufferReader reader_;
  CodedInputStream input_{&reader_};
  FrameHeader& header_;
  int fields_ = 0;
  size_t frame_bytes_ = 0;
};

}  // namespace

absl::Status SkimFrameHeader(grpc::ByteBuffer& bytes, FrameHeader& header) {
  const auto length = static_cast<int>(std::min<size_t>(bytes.Length(), INT32_MAX - 1));
  return Skimmer(bytes, header).ReadFields(length, /*outer=*/true);
}

}  // namespace spotter::server
