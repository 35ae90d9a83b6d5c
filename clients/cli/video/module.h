#pragma once

// What the command asks of OpenCV. That loads over a hundred libraries, so it is kept in a module,
// which only those who need it wait for or install.

#include <memory>
#include <optional>
#include <string>

#include "clients/cli/drawing/bitmap.h"

namespace spotter::cli::video {

class Reader {
 public:
  virtual ~Reader() = default;

  // Nothing at the end, or when a camera is lost.
  virtual std::optional<Bitmap> Read() = 0;
  // The place in a recording of the frame last read.
  virtual double Seconds() const = 0;
  // As the source states them, which may be roughly, or not at all: 0.
  virtual double Fps() const = 0;
  virtual int64_t FrameCount() const = 0;
};

class Writer {
 public:
  virtual ~Writer() = default;

  // A frame of another size is stretched.
  virtual void Write(const Bitmap& frame) = 0;
  // False unless the file holds every frame.
  virtual bool Close() = 0;
};

// Each gives nothing if it fails. OpenCV does not say why.
struct Module {
  std::unique_ptr<Reader> (*open_device)(const std::string& path);
  std::unique_ptr<Reader> (*open_file_or_url)(const std::string& name);
  std::unique_ptr<Writer> (*create)(const std::string& path, const char* fourcc, double fps,
                                    int width, int height);
  std::optional<Bitmap> (*read_picture)(const std::string& path);
};

// The name under which the module exports its Module.
inline constexpr char kModuleSymbol[] = "kSpotterVideoModule";

}  // namespace spotter::cli::video
