#include "engine/quantize/judge.h"

#include <algorithm>

#include "engine/quantize/pictures.h"

namespace spotter::quantize {

absl::Status Judge::AddPicture(const std::filesystem::path& file, const Detector& original) {
  SPOTTER_ASSIGN_OR_RETURN(Sighting sighting, Look(original, file));
  references_.push_back({file, std::move(sighting)});
  return absl::OkStatus();
}

std::vector<Judge::Reference> Judge::Richest(size_t count) const {
  std::vector<Reference> richest = references_;
  std::ranges::stable_sort(richest, std::greater(), [](const Reference& reference) {
    return reference.sighting.objects().size();
  });
  richest.erase(richest.begin() + std::min(count, richest.size()), richest.end());
  return richest;
}

absl::StatusOr<Agreement> Judge::Compare(absl::string_view model,
                                         std::span<const Reference> references) {
  DetectorOptions options = options_;
  options.model_bytes = model;
  const auto detector = Detector::Load(options);
  SPOTTER_RETURN_IF_ERROR(Within("once quantized", detector.status()));
  Agreement agreement;
  for (const Reference& reference : references) {
    const absl::StatusOr<Sighting> sighting = Look(**detector, reference.file);
    SPOTTER_RETURN_IF_ERROR(Within(reference.file.string(), sighting.status()));
    agreement.Add(reference.sighting, *sighting);
  }
  return agreement;
}

absl::StatusOr<Sighting> Judge::Look(const Detector& detector, const std::filesystem::path& file) {
  SPOTTER_ASSIGN_OR_RETURN(const PictureFile bytes, PictureFile::Read(file));
  SPOTTER_ASSIGN_OR_RETURN(DetectResult result,
                           detector.Detect(bytes.picture(), Sighting::Request(), workspace_));
  return Sighting(std::move(result.detections));
}

}  // namespace spotter::quantize
