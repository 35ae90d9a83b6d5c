// What Detect answers, to good requests and to bad ones.

#include <cmath>
#include <functional>
#include <set>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "clients/cli/drawing/picture_file.h"
#include "proto/limits.h"
#include "tests/e2e/calls.h"
#include "tests/server/raw_call.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using absl::StatusCode;
using testing::AllOf;
using testing::HasSubstr;

// Just the detections, to the bit.
std::string Boxes(const RunningServer& server, const v1::DetectRequest& request) {
  const v1::DetectResponse response = Must(server.client().Detect(request));
  std::string text;
  for (const v1::Detection& detection : response.detections()) text += detection.DebugString();
  return text;
}

TEST(Server, FindsThePersonWithNoArguments) {
  const RunningServer server;
  const v1::Model model = Must(server.client().ListModels()).models().at(0);
  EXPECT_THAT(server.err(), AllOf(HasSubstr("model builtin: family spotter"),
                                  HasSubstr("pre-processing: "), HasSubstr(model.device())));

  v1::DetectRequest request = FileRequest();
  request.set_model(model.name());
  request.mutable_frame()->set_source("door");
  request.mutable_frame()->set_sequence(7);
  const v1::DetectResponse response = Must(server.client().Detect(request));
  EXPECT_EQ(response.image_width(), 512);
  EXPECT_EQ(response.image_height(), 512);
  EXPECT_EQ(response.frame().DebugString(), request.frame().DebugString());
  EXPECT_GT(response.timing().network().nanos(), 0);
  const v1::Detection& best = response.detections().at(0);
  EXPECT_EQ(best.label(), "person");
  EXPECT_EQ(model.labels().at(best.class_id()), "person");
  // Her face is inside the box, and the top right corner is not.
  EXPECT_TRUE(best.box().x_min() < 180 && best.box().x_max() > 270 && best.box().x_max() < 500 &&
              best.box().y_min() < 80 && best.box().y_max() > 300)
      << best.DebugString();
}

TEST(Server, AppliesEachOption) {
  const RunningServer server;
  v1::DetectRequest request = FileRequest();
  v1::DetectOptions& options = *request.mutable_options();
  const auto detect = [&] { return Must(server.client().Detect(request)).detections(); };
  const int usual = detect().size();
  options.set_max_detections(10000);
  options.set_min_score(0.02f);
  const int weak_too = detect().size();
  EXPECT_GT(weak_too, usual);
  options.set_max_overlap_iou(1);
  EXPECT_GT(detect().size(), weak_too);
  options.set_min_score(0);
  options.set_max_detections(3);
  options.add_labels("tie");
  EXPECT_THAT(detect(), AllOf(testing::SizeIs(3),
                              testing::Each(testing::Property(&v1::Detection::label, "tie"))));
}

TEST(Server, FindsASmallPersonIn4kByARegionOrByTiles) {
  const RunningServer server;
  const cli::Bitmap photo = Must(cli::DecodeUpright(ReadBytes(SPOTTER_PHOTO)));
  // The photo at a quarter of its size, where a seam cuts it.
  constexpr int kLeft = 1281;
  constexpr int kTop = 901;
  cli::Bitmap frame{3840, 2160};
  for (int y = 0; y < 128; ++y) {
    for (int x = 0; x < 128; ++x) frame.at(kLeft + x, kTop + y) = photo.at(4 * x, 4 * y);
  }
  v1::DetectRequest request;
  request.set_encoded(Must(Encode(frame, cli::FileFormat::kJpeg)));
  v1::DetectOptions& options = *request.mutable_options();
  options.add_labels("person");
  options.set_min_score(0.6f);
  EXPECT_EQ(Boxes(server, request), "");
  const auto expect_her = [&] {
    const v1::DetectResponse response = Must(server.client().Detect(request));
    EXPECT_EQ(response.image_width(), 3840);
    ASSERT_EQ(response.detections_size(), 1) << response.DebugString();
    const v1::Box& box = response.detections(0).box();
    EXPECT_NEAR(box.x_min(), kLeft + 5, 15);
    EXPECT_NEAR(box.y_min(), kTop + 5, 15);
    EXPECT_NEAR(box.x_max(), kLeft + 92, 15);
    EXPECT_NEAR(box.y_max(), kTop + 125, 15);
  };
  options.mutable_tiling();
  expect_her();

  options.mutable_tiling()->set_width(100);
  const absl::Status too_many = server.client().Detect(request).status();
  EXPECT_TRUE(absl::IsInvalidArgument(too_many) && Refused(too_many, "past the limit of 256"));

  options.clear_tiling();
  v1::Region& region = *options.mutable_region();
  region.set_x(kLeft - 100);
  region.set_y(kTop - 50);
  region.set_width(400);
  region.set_height(300);
  expect_her();
}

TEST(Server, SeesTheSamePixelsInEveryRawFormat) {
  const RunningServer server;
  const cli::Bitmap photo = Must(cli::DecodeUpright(ReadBytes(SPOTTER_PHOTO)));
  // `order` picks a channel for each byte of a pixel. `gap` bytes come before each row.
  const auto boxes = [&](v1::PixelFormat format, const std::vector<int>& order, int gap = 0) {
    std::string data;
    for (int y = 0; y < photo.height; ++y) {
      data.append(gap, 'x');
      for (int x = 0; x < photo.width; ++x) {
        for (const int channel : order) data += photo.at(x, y)[channel];
      }
    }
    v1::DetectRequest request = RawRequest(format, photo.width, photo.height, data);
    request.mutable_options()->set_min_score(0.05f);
    if (gap > 0) {
      v1::Plane& plane = *request.mutable_raw()->add_planes();
      plane.set_offset(gap);
      plane.set_stride(data.size() / photo.height);
    }
    return Boxes(server, request);
  };
  const std::string rgb = boxes(v1::PIXEL_FORMAT_RGB, {0, 1, 2});
  EXPECT_THAT(rgb, HasSubstr("person"));
  v1::DetectRequest png;
  png.set_encoded(Must(Encode(photo, cli::FileFormat::kPng)));
  png.mutable_options()->set_min_score(0.05f);
  EXPECT_EQ(Boxes(server, png), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_BGR, {2, 1, 0}), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_RGBA, {0, 1, 2, 0}), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_BGRA, {2, 1, 0, 0}, /*gap=*/13), rgb);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_GRAY, {1}), boxes(v1::PIXEL_FORMAT_RGB, {1, 1, 1}));
  EXPECT_NE(boxes(v1::PIXEL_FORMAT_BGR, {0, 1, 2}), rgb);
}

TEST(Server, SeesTheSamePixelsInEveryYuvFormat) {
  const RunningServer server;
  const cli::Bitmap photo = Must(cli::DecodeUpright(ReadBytes(SPOTTER_PHOTO)));
  const size_t count = static_cast<size_t>(photo.width) * photo.height;
  // The photo's green, under one tint.
  std::string luma;
  std::string yuyv;
  std::string uyvy;
  std::string uv;
  std::string vu;
  for (size_t i = 0; i < count; ++i) {
    const auto chroma = static_cast<char>(i % 2 == 0 ? 110 : -110);
    luma += photo.at(i % photo.width, i / photo.width)[1];
    yuyv += {luma.back(), chroma};
    uyvy += {chroma, luma.back()};
    if (i >= count / 2) continue;
    uv += chroma;
    vu += static_cast<char>(-chroma);
  }
  const auto boxes = [&](v1::PixelFormat format, const std::string& data, int encoding = 0) {
    v1::DetectRequest request = RawRequest(format, photo.width, photo.height, data);
    request.mutable_raw()->set_yuv_encoding(static_cast<v1::YuvEncoding>(encoding));
    return Boxes(server, request);
  };
  const std::string nv12 = boxes(v1::PIXEL_FORMAT_NV12, luma + uv);
  EXPECT_THAT(nv12, HasSubstr("person"));
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_NV21, luma + vu), nv12);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_I420,
                  luma + std::string(count / 4, uv[0]) + std::string(count / 4, uv[1])),
            nv12);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_YUYV, yuyv), nv12);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_UYVY, uyvy), nv12);

  std::set<std::string> seen;
  for (int encoding = 1; encoding <= v1::YuvEncoding_MAX; ++encoding) {
    seen.insert(boxes(v1::PIXEL_FORMAT_NV12, luma + uv, encoding));
  }
  EXPECT_EQ(seen.size(), 4);
  EXPECT_EQ(boxes(v1::PIXEL_FORMAT_NV12, luma + uv, v1::YUV_ENCODING_BT601_LIMITED), nv12);
}

TEST(Server, TakesRaw4kAndRefusesMoreThanItsLimit) {
  const RunningServer server;
  v1::DetectRequest request =
      RawRequest(v1::PIXEL_FORMAT_RGBA, 4096, 2160, std::string(size_t{4096} * 2160 * 4, 'x'));
  EXPECT_EQ(Must(server.client().Detect(request)).image_width(), 4096);

  request.mutable_raw()->mutable_data()->resize(kMaxRequestBytes);
  const absl::Status status = RawCall(server.grpc()).Send(request.SerializeAsString()).Finish();
  EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
  EXPECT_TRUE(Refused(status, "limit of 40 MiB"));
  EXPECT_EQ(server.client().Detect(request).status(), status);
  EXPECT_EQ(server.Metric(R"(spotter_requests_total{code="RESOURCE_EXHAUSTED"})"), 1);
}

TEST(Server, TakesAJpegOf50Megapixels) {
  const RunningServer server;
  v1::DetectRequest request;
  request.set_encoded(Must(Encode(cli::Bitmap{8192, 6144}, cli::FileFormat::kJpeg)));
  EXPECT_EQ(Must(server.client().Detect(request)).image_height(), 6144);
}

TEST(Server, NamesTheCauseOfBadInputAndCarriesOn) {
  const RunningServer server;
  const std::string jpeg = ReadBytes(SPOTTER_PHOTO);
  const std::string png = Must(Encode(Must(cli::DecodeUpright(jpeg)), cli::FileFormat::kPng));
  const std::string before = Boxes(server, FileRequest());
  const std::string log = server.err();

  const auto expect = [&](const v1::DetectRequest& request, const char* cause,
                          StatusCode code = StatusCode::kInvalidArgument) {
    const absl::Status status = server.client().Detect(request).status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_TRUE(Refused(status, cause));
  };
  const auto encoded = [](const std::string& bytes) {
    v1::DetectRequest request;
    request.set_encoded(bytes);
    return request;
  };
  expect({}, "no picture");
  expect(encoded(""), "empty");
  expect(encoded(jpeg.substr(0, jpeg.size() / 2)), "cut off");
  expect(encoded(png.substr(0, png.size() / 2)), "cut off");
  expect(encoded("<html>Not found</html>"), "not a picture");
  expect(encoded("RIFF1234WEBPVP8 "), "WebP: it is cut off");

  const std::string pixels(48, 'x');
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, 4, 5, pixels), "shorter");
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, 0, 4, pixels), "0x4");
  expect(RawRequest(v1::PIXEL_FORMAT_RGB, -1, -1, pixels), "limit");
  expect(RawRequest(v1::PIXEL_FORMAT_UNSPECIFIED, 4, 4, pixels), "format is not set");
  expect(RawRequest(static_cast<v1::PixelFormat>(99), 4, 4, pixels), "format 99");
  expect(RawRequest(v1::PIXEL_FORMAT_NV12, 9, 4, pixels), "NV12 picture of 9x4");
  v1::DetectRequest unknown_encoding = RawRequest(v1::PIXEL_FORMAT_NV12, 8, 4, pixels);
  unknown_encoding.mutable_raw()->set_yuv_encoding(static_cast<v1::YuvEncoding>(9));
  expect(unknown_encoding, "yuv_encoding 9");

  for (const float threshold : {-0.01f, 1.01f, NAN, INFINITY}) {
    v1::DetectRequest request = encoded(jpeg);
    request.mutable_options()->set_min_score(threshold);
    expect(request, "min_score");
    request.clear_options();
    request.mutable_options()->set_max_overlap_iou(threshold);
    expect(request, "max_overlap_iou");
  }
  v1::DetectRequest request = encoded(jpeg);
  request.mutable_options()->set_max_detections(0);
  expect(request, "max_detections");
  request.clear_options();
  request.mutable_options()->add_labels("unicorn");
  expect(request, "unicorn");
  request.mutable_options()->set_labels(0, std::string(100000, '%'));
  expect(request, "label");
  request.mutable_frame()->set_source(std::string(2000, 'x'));
  expect(request, "frame is over the limit");
  request.set_model("no\nsuch");
  expect(request, R"(unknown model "no\nsuch")", StatusCode::kNotFound);

  // Cut off within a field, and a model name that is not UTF-8.
  for (const char* message : {"\x12\x7f!", "\x0a\x01\xff"}) {
    const absl::Status status = RawCall(server.grpc()).Send(message).Finish();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_TRUE(Refused(status, "not a valid spotter.v1.DetectRequest"));
  }
  EXPECT_EQ(server.err(), log);
  EXPECT_EQ(Boxes(server, FileRequest()), before);
}

TEST(Server, RefusesWhatItDoesNotImplement) {
  const RunningServer server;
  for (const absl::Status& status :
       {RawCall(server.grpc(), "/spotter.v1.DetectionService/Guess").Finish(),
        RawCall(server.grpc(), RawCall::kDetect, kForever, GRPC_COMPRESS_GZIP)
            .Send(std::string(1 << 20, 'x'))
            .Finish()}) {
    EXPECT_EQ(status.code(), StatusCode::kUnimplemented) << status;
  }
}

}  // namespace
}  // namespace spotter::test
