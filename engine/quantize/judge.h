#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "engine/detect/detector.h"
#include "engine/quantize/agreement.h"

namespace spotter::quantize {

// Compares other versions of a detector with the original, on the user's pictures. It keeps their
// names and boxes, and reads a picture again each time.
class Judge {
 public:
  struct Reference {
    std::filesystem::path file;
    Sighting sighting;
  };

  // `options` are those that the original was loaded with.
  Judge(DetectorOptions options, cpu::ThreadPool* pool)
      : options_(std::move(options)), workspace_(pool) {}

  // Fails if the file is not a good picture.
  absl::Status AddPicture(const std::filesystem::path& file, const Detector& original);

  const std::vector<Reference>& references() const { return references_; }
  // Those with the most objects.
  std::vector<Reference> Richest(size_t count) const;

  // `model` is an ONNX file's bytes.
  absl::StatusOr<Agreement> Compare(absl::string_view model, std::span<const Reference> references);

 private:
  absl::StatusOr<Sighting> Look(const Detector& detector, const std::filesystem::path& file);

  DetectorOptions options_;
  Detector::Workspace workspace_;
  std::vector<Reference> references_;
};

}  // namespace spotter::quantize
