// A box that reaches a seam says nothing of what lies beyond it. So two boxes are compared only
// where both can speak, and the strongest box grows, piece by piece, until no side of it is cut.

#include "engine/detect/seams.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/detect/canvas.h"

namespace spotter {
namespace {

// Boxes of two passes that agree by more than this show one object.
constexpr float kSameObjectIou = 0.5f;
// Networks often end a box a little before the edge that cuts its object. So a box this near to a
// seam looks for its other pieces. Both are shares of a tile's side.
constexpr float kNear = 0.03f;
// And one this near is no whole object without them.
constexpr float kTouching = 0.01f;

struct Side {
  float Box::* edge;
  int64_t Extent::* axis;
  float outward;  // The sign of a step out of the box.

  // How far out the box goes. Only differences mean anything.
  float Reach(const Box& box) const { return outward * box.*edge; }
};
constexpr std::array<Side, 4> kSides = {{{&Box::x_min, &Extent::width, -1},
                                         {&Box::y_min, &Extent::height, -1},
                                         {&Box::x_max, &Extent::width, 1},
                                         {&Box::y_max, &Extent::height, 1}}};

bool Meet(const Box& a, const Box& b) {
  return a.x_min < b.x_max && b.x_min < a.x_max && a.y_min < b.y_max && b.y_min < a.y_max;
}

// An object, or as much of it as some windows show.
struct Sighting {
  bool whole() const { return cut == std::array<bool, kSides.size()>{}; }

  // The part of `box` that is not beyond the seams that cut this.
  Box Visible(Box box) const {
    for (size_t s = 0; s < kSides.size(); ++s) {
      const Side& side = kSides[s];
      if (cut[s] && side.Reach(box) > side.Reach(window)) box.*side.edge = window.*side.edge;
    }
    return box;
  }

  bool ContinuesIn(const Box& other_window) const {
    for (size_t s = 0; s < kSides.size(); ++s) {
      if (cut[s] && kSides[s].Reach(other_window) > kSides[s].Reach(window)) return true;
    }
    return false;
  }

  Detection detection;
  Box window;
  std::array<bool, kSides.size()> cut = {};
  size_t pass = 0;
  bool taken = false;  // By an object.
  bool kept = false;   // As one.
};

// A piece's network can only guess at the points that lie beyond its seam.
void JoinLandmarks(Detection& object, const Detection& piece) {
  const bool larger = AreaOf(piece.box) > AreaOf(object.box);
  for (size_t i = 0; i < object.landmarks.size(); ++i) {
    const Landmark& other = piece.landmarks[i];
    if (other.score ? other.score > object.landmarks[i].score : larger) object.landmarks[i] = other;
  }
}

void Join(Sighting& object, const Sighting& piece) {
  Box& box = object.detection.box;
  if (piece.whole()) {
    box = piece.detection.box;
    object.detection.landmarks = piece.detection.landmarks;
    object.cut = {};
    return;
  }
  JoinLandmarks(object.detection, piece.detection);
  for (size_t s = 0; s < kSides.size(); ++s) {
    const Side& side = kSides[s];
    if (side.Reach(piece.detection.box) > side.Reach(box))
      box.*side.edge = piece.detection.box.*side.edge;
    // The window that sees further knows whether the object goes on.
    const float further = side.Reach(piece.window) - side.Reach(object.window);
    if (further < 0) continue;
    object.cut[s] = piece.cut[s] || (further == 0 && object.cut[s]);
    object.window.*side.edge = piece.window.*side.edge;
  }
}

class Joiner {
 public:
  Joiner(std::span<const Pass> passes, Rivals rivals)
      : rivals_(rivals), tile_(passes.back().window.size) {
    for (const Pass& pass : passes) {
      windows_.push_back(BoxOf(pass.window));
      std::vector<Sighting>& sightings = sightings_.emplace_back();
      for (const Detection& found : pass.found) sightings.push_back(InLastWindow(found));
    }
  }

  std::vector<Detection> Objects() {
    std::vector<Sighting*> strongest_first;
    for (std::vector<Sighting>& sightings : sightings_) {
      for (Sighting& sighting : sightings) strongest_first.push_back(&sighting);
    }
    std::ranges::stable_sort(strongest_first, std::greater(),
                             [](const Sighting* sighting) { return sighting->detection.score; });
    std::vector<Detection> objects;
    for (Sighting* object : strongest_first) {
      if (std::exchange(object->taken, true)) continue;
      // Slivers that each missed a kept box may add up to it.
      const bool repeats = Grow(*object) && IsKeptAlready(*object);
      if (repeats || TouchesSeam(*object)) continue;
      TakeRepeats(*object);
      object->kept = true;
      objects.push_back(object->detection);
    }
    return objects;
  }

 private:
  // The distance from one side of the box to its window's, as a share of a tile's side.
  float Gap(const Sighting& sighting, const Side& side) const {
    return (side.Reach(sighting.window) - side.Reach(sighting.detection.box)) /
           static_cast<float>(tile_.*side.axis);
  }

  Sighting InLastWindow(const Detection& found) const {
    Sighting sighting = {
        .detection = found, .window = windows_.back(), .pass = windows_.size() - 1};
    for (size_t s = 0; s < kSides.size(); ++s) {
      const Side& side = kSides[s];
      const bool is_seam = side.Reach(sighting.window) < side.Reach(windows_[0]);
      sighting.cut[s] = is_seam && Gap(sighting, side) <= kNear;
    }
    return sighting;
  }

  bool TouchesSeam(const Sighting& object) const {
    for (size_t s = 0; s < kSides.size(); ++s) {
      if (object.cut[s] && Gap(object, kSides[s]) <= kTouching) return true;
    }
    return false;
  }

  bool Shows(const Sighting& other, const Sighting& object) const {
    const Box& box = object.detection.box;
    return AreRivals(rivals_, other.detection.class_id, object.detection.class_id) &&
           Meet(other.detection.box, box) &&
           IntersectionOverUnion(object.Visible(other.detection.box), other.Visible(box)) >
               kSameObjectIou;
  }

  // The strongest sighting of the object from beyond one of its seams, or null.
  Sighting* NextPiece(const Sighting& object) {
    Sighting* best = nullptr;
    for (size_t pass = 0; pass < windows_.size(); ++pass) {
      if (!Meet(windows_[pass], object.detection.box) || !object.ContinuesIn(windows_[pass]))
        continue;
      for (Sighting& other : sightings_[pass]) {
        if (best != nullptr && other.detection.score <= best->detection.score) break;
        if (!other.taken && Shows(other, object)) best = &other;
      }
    }
    return best;
  }

  // Returns whether it found a piece.
  bool Grow(Sighting& object) {
    bool grew = false;
    while (Sighting* piece = NextPiece(object)) {
      piece->taken = true;
      Join(object, *piece);
      grew = true;
    }
    return grew;
  }

  bool IsKeptAlready(const Sighting& object) const {
    const auto is_it = [&](const Sighting& other) { return other.kept && Shows(other, object); };
    for (size_t pass = 0; pass < windows_.size(); ++pass) {
      if (Meet(windows_[pass], object.detection.box) &&
          std::ranges::any_of(sightings_[pass], is_it))
        return true;
    }
    return false;
  }

  // Its own pass has been through NMS, which left only other objects.
  void TakeRepeats(const Sighting& object) {
    for (size_t pass = 0; pass < windows_.size(); ++pass) {
      if (pass == object.pass || !Meet(windows_[pass], object.detection.box)) continue;
      for (Sighting& other : sightings_[pass]) other.taken = other.taken || Shows(other, object);
    }
  }

  Rivals rivals_;
  Extent tile_;
  std::vector<Box> windows_;                      // By pass.
  std::vector<std::vector<Sighting>> sightings_;  // By pass.
};

}  // namespace

std::vector<Detection> JoinAtSeams(std::span<const Pass> passes, Rivals rivals) {
  return Joiner(passes, rivals).Objects();
}

}  // namespace spotter
