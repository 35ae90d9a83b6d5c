#pragma once

// What the command asks of FFmpeg and OpenCV. They load over a hundred libraries, so they are kept
// in a module, which only those who need it wait for or install.

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "clients/cli/drawing/bitmap.h"

namespace spotter::cli::video {

// The server's limit, so that a small file cannot claim gigabytes.
inline constexpr int kMaxPixels = 1 << 26;

enum class Flaw { kNone, kDamaged, kCutOff };
enum class Codec { kH264, kMotionJpeg };

class Reader {
 public:
  virtual ~Reader() = default;

  // Upright. What is damaged is passed over. Nothing at the end, or when a camera is lost.
  virtual std::optional<Bitmap> Read() = 0;
  // The place in a recording of the frame last read.
  virtual double Seconds() const { return 0; }
  // As the source states them, which may be roughly, or not at all: 0.
  virtual double Fps() const { return 0; }
  virtual int64_t FrameCount() const { return 0; }
  // Why frames are missing from a recording that has been read to its end.
  virtual Flaw FlawFound() const { return Flaw::kNone; }
};

class Writer {
 public:
  virtual ~Writer() = default;

  // A frame of another size is stretched. Each is false if it fails.
  virtual bool Write(const Bitmap& frame, double seconds) = 0;
  virtual bool Close() = 0;
};

// Each gives nothing if it fails. Paths of videos are absolute.
struct Module {
  std::unique_ptr<Reader> (*open_device)(const std::string& path);
  // `stop` ends any wait for the network, also in later reads.
  std::unique_ptr<Reader> (*open_file_or_url)(const std::string& name, std::stop_token stop);
  // `fps` is 0 if it is not known.
  std::unique_ptr<Writer> (*create)(const std::string& path, Codec codec, double fps, int width,
                                    int height);
  std::optional<Bitmap> (*read_picture)(const std::string& path);
};

// The name under which the module exports its Module.
inline constexpr char kModuleSymbol[] = "kSpotterVideoModule";

}  // namespace spotter::cli::video
