#include "engine/detect/labels.h"

namespace spotter {

std::vector<std::string> UsualLabels(int64_t classes) {
  static constexpr const char* kCoco[] = {"person",        "bicycle",      "car",
                                          "motorcycle",    "airplane",     "bus",
                                          "train",         "truck",        "boat",
                                          "traffic light", "fire hydrant", "stop sign",
                                          "parking meter", "bench",        "bird",
                                          "cat",           "dog",          "horse",
                                          "sheep",         "cow",          "elephant",
                                          "bear",          "zebra",        "giraffe",
                                          "backpack",      "umbrella",     "handbag",
                                          "tie",           "suitcase",     "frisbee",
                                          "skis",          "snowboard",    "sports ball",
                                          "kite",          "baseball bat", "baseball glove",
                                          "skateboard",    "surfboard",    "tennis racket",
                                          "bottle",        "wine glass",   "cup",
                                          "fork",          "knife",        "spoon",
                                          "bowl",          "banana",       "apple",
                                          "sandwich",      "orange",       "broccoli",
                                          "carrot",        "hot dog",      "pizza",
                                          "donut",         "cake",         "chair",
                                          "couch",         "potted plant", "bed",
                                          "dining table",  "toilet",       "tv",
                                          "laptop",        "mouse",        "remote",
                                          "keyboard",      "cell phone",   "microwave",
                                          "oven",          "toaster",      "sink",
                                          "refrigerator",  "book",         "clock",
                                          "vase",          "scissors",     "teddy bear",
                                          "hair drier",    "toothbrush"};
  if (classes == std::ssize(kCoco)) return {std::begin(kCoco), std::end(kCoco)};
  std::vector<std::string> labels;
  labels.reserve(classes);
  for (int64_t id = 0; id < classes; ++id) labels.push_back("class_" + std::to_string(id));
  return labels;
}

}  // namespace spotter
