#pragma once

#include <vector>

#include "engine/detect/head.h"
#include "engine/detect/signature.h"

namespace spotter {

// A kind of detector: its publisher's pre-processing, and the meaning of its outputs.
struct Family {
  absl::string_view name;
  // The size is for files that leave theirs open.
  Preprocessing preprocessing;
  Labels (*usual_labels)(int64_t classes) = CocoLabels;
  // It gives each object one box, so by default none is dropped for its overlap.
  bool needs_no_nms = false;
  // The keys of HeadSettings that `match` reads.
  std::vector<absl::string_view> settings;
  // Fails with Unlike if the outputs have another form. Any other error is shown to the user
  // whether or not they have named this family.
  absl::StatusOr<Head> (*match)(const Signature& model);
};

// The family has such outputs, and the model does not.
template <typename... Pieces>
absl::Status Unlike(const Pieces&... expected) {
  return absl::NotFoundError(absl::StrCat(expected...));
}

std::vector<Family> AllFamilies();

// Defined in families/, and listed in family.cc.
Family SpotterFamily();
Family YoloxFamily();
Family Yolov5Family();
Family Yolov8Family();
Family Yolov10Family();
Family NanodetFamily();
Family NanodetPlusFamily();
Family PicodetFamily();
Family FcosFamily();
Family UltrafaceFamily();
Family RetinafaceFamily();
Family YunetFamily();
Family ScrfdFamily();
Family DetrFamily();
Family DeformableDetrFamily();
Family RtdetrFamily();

inline constexpr std::array<float, 3> kToUnitRange = {1.0f / 255, 1.0f / 255, 1.0f / 255};
inline constexpr Normalization kImageNetRgb = {.mean = {123.675f, 116.28f, 103.53f},
                                               .scale = {1 / 58.395f, 1 / 57.12f, 1 / 57.375f},
                                               .pad = 0};

// The same levels for each colour, in the other order of channels.
Normalization WithChannelsSwapped(Normalization normalization);

}  // namespace spotter
