#pragma once

#include "tests/e2e/running_server.h"

namespace spotter::test {

inline v1::DetectRequest FileRequest(const std::filesystem::path& file = SPOTTER_PHOTO) {
  v1::DetectRequest request;
  request.set_encoded(ReadBytes(file));
  return request;
}

inline v1::DetectRequest RawRequest(v1::PixelFormat format, int width, int height,
                                    std::string data) {
  v1::DetectRequest request;
  v1::RawImage& raw = *request.mutable_raw();
  raw.set_format(format);
  raw.set_width(width);
  raw.set_height(height);
  raw.set_data(std::move(data));
  return request;
}

inline void AwaitInFlight(const RunningServer& server, int count) {
  Await("admission", [&] { return server.Metric("spotter_requests_in_flight") == count; });
}

}  // namespace spotter::test
