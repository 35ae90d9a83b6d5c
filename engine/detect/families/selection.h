#pragma once

// Heads whose graph has chosen the boxes, and a class for each.

#include "engine/detect/family.h"

namespace spotter {

// Whether a column could hold class ids.
bool HoldsWholeNumbers(const Signature& model, const Field& column);

// Whether there are boxes, and all are far too small to be in pixels.
bool HoldsFractions(const Signature& model, const Field& boxes);

// The scores of rows that begin with a box, a score and a class.
Scores SelectedScores(const Field& rows);

// The outputs do not show how many there are.
absl::StatusOr<int64_t> CountSelectedClasses(const Signature& model);

// Of outputs "boxes", "scores" and "labels", or "dets" (boxes and scores) and "labels".
absl::StatusOr<Head> MatchSelectionByNames(const Signature& model, absl::string_view expected);

}  // namespace spotter
