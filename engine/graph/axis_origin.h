#pragma once

// Where the positions along a tensor's axis come from. That tells which of them are left when the
// picture is made smaller.

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/graph/host_tensor.h"

namespace spotter {

struct Factor;
// Its positions run over the factors as a row-major index does. No factor has an extent of 1, and
// no two plain ones are neighbours, so that equal origins compare equal.
using AxisOrigin = std::vector<Factor>;
// One for each axis.
using Origins = std::vector<AxisOrigin>;

struct Factor {
  enum class Kind { kPlain, kRows, kColumns, kJoined };

  bool operator==(const Factor& other) const = default;

  Kind kind = Kind::kPlain;
  int64_t extent = 1;  // With the picture at its declared size.
  int64_t stride = 1;  // Of rows and columns: the picture's pixels from one to the next.
  Origins parts;       // Of a concatenation.
};

// For extents that do not depend on the picture's size.
AxisOrigin PlainAxis(int64_t extent);
Origins PlainAxes(const Shape& shape);
bool IsPlain(const AxisOrigin& axis);

// The parts, one after the other. Empty if that is more involved than any detector's head.
std::optional<AxisOrigin> Joined(Origins parts);

// As a Reshape groups them. Empty if that cuts through a factor that is not plain.
std::optional<Origins> Regrouped(const Origins& axes, const Shape& shape);

// `cut` is the pixels that the picture has lost at the bottom and on the right. Every stride must
// divide it.
int64_t ExtentAfter(const AxisOrigin& axis, Extent cut);
Shape ShapeAfter(const Origins& axes, Extent cut);
// The elements that belong to the remaining cells. The tensor has the shape of no cut.
HostTensor CroppedAfter(const HostTensor& tensor, const Origins& axes, Extent cut);

}  // namespace spotter
