#pragma once

// What the families of Ultralytics' exporter share.

#include "engine/detect/family.h"

namespace spotter {

inline constexpr Preprocessing kUltralyticsPreprocessing = {Fit::kCentred,
                                                            {.scale = kToUnitRange, .pad = 114}};

bool HasUltralyticsMetadata(const Signature& model);

// A model for masks or poses has the output of a detector, with more columns at its end.
struct Task {
  // Completes a head whose branch has its scores and boxes.
  Head Finish(int64_t classes, const Field& rows, Branch branch, BoxCoding coding,
              absl::string_view reading) const;

  size_t output = 0;  // The one with the boxes, which is [1,m,n].
  int64_t extra_columns = 0;
  int64_t landmarks = 0;
};

// Fails with Unlike(expected) if the outputs are of no task.
absl::StatusOr<Task> FindTask(const Signature& model, absl::string_view expected);

// Fails if the boxes are turned, or the metadata names a task that is unknown here.
absl::Status CheckUprightBoxes(const Signature& model, size_t output);

}  // namespace spotter
