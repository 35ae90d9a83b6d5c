#include "engine/detect/family.h"

#include <utility>

namespace spotter {

std::vector<Family> AllFamilies() {
  return {SpotterFamily(), YoloxFamily(),     Yolov5Family(),         Yolov8Family(),
          Yolov10Family(), NanodetFamily(),   NanodetPlusFamily(),    PicodetFamily(),
          FcosFamily(),    UltrafaceFamily(), RetinafaceFamily(),     YunetFamily(),
          ScrfdFamily(),   DetrFamily(),      DeformableDetrFamily(), RtdetrFamily()};
}

Normalization WithChannelsSwapped(Normalization normalization) {
  normalization.bgr = !normalization.bgr;
  std::swap(normalization.mean[0], normalization.mean[2]);
  std::swap(normalization.scale[0], normalization.scale[2]);
  return normalization;
}

}  // namespace spotter
