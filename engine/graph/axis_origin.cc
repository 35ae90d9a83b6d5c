#include "engine/graph/axis_origin.h"

#include <algorithm>
#include <numeric>

namespace spotter {
namespace {

using enum Factor::Kind;

// Joining a tensor to itself doubles its factors, so a small file could ask for any number.
constexpr int64_t kMaxJoinedFactors = 256;

int64_t CountFactors(const Origins& axes) {
  int64_t count = 0;
  for (const AxisOrigin& axis : axes) {
    for (const Factor& factor : axis) count += 1 + CountFactors(factor.parts);
  }
  return count;
}

int64_t ExtentAfter(const Factor& factor, Extent cut) {
  if (factor.kind == kJoined) {
    const Shape parts = ShapeAfter(factor.parts, cut);
    return std::reduce(parts.begin(), parts.end());
  }
  // Whatever the padding and rounding, a window that moves by the stride has that many fewer
  // places.
  const int64_t lost = factor.kind == kRows ? cut.height : factor.kind == kColumns ? cut.width : 0;
  return std::max<int64_t>(factor.extent - lost / factor.stride, 0);
}

std::vector<int64_t> PositionsAfter(const AxisOrigin& axis, Extent cut);

std::vector<int64_t> PositionsAfter(const Factor& factor, Extent cut) {
  std::vector<int64_t> positions;
  if (factor.kind != kJoined) {
    positions.resize(ExtentAfter(factor, cut));
    std::ranges::iota(positions, 0);
  }
  int64_t start = 0;
  for (const AxisOrigin& part : factor.parts) {
    for (const int64_t position : PositionsAfter(part, cut)) positions.push_back(start + position);
    start += ExtentAfter(part, {0, 0});
  }
  return positions;
}

std::vector<int64_t> PositionsAfter(const AxisOrigin& axis, Extent cut) {
  std::vector<int64_t> positions = {0};
  for (const Factor& factor : axis) {
    const std::vector<int64_t> inner = PositionsAfter(factor, cut);
    for (const int64_t outer : std::exchange(positions, {})) {
      for (const int64_t position : inner) positions.push_back(outer * factor.extent + position);
    }
  }
  return positions;
}

HostTensor Gathered(const HostTensor& tensor, size_t axis, const std::vector<int64_t>& positions) {
  Shape shape = tensor.shape();
  int64_t run = SizeOf(tensor.type());
  for (size_t inner = axis + 1; inner < shape.size(); ++inner) run *= shape[inner];
  const int64_t line = run * std::exchange(shape[axis], std::ssize(positions));
  HostTensor result(tensor.type(), shape);
  std::byte* to = result.data();
  for (int64_t start = 0; start < tensor.byte_size(); start += line) {
    for (const int64_t position : positions)
      to = std::copy_n(tensor.data() + start + position * run, run, to);
  }
  return result;
}

}  // namespace

AxisOrigin PlainAxis(int64_t extent) {
  return extent == 1 ? AxisOrigin() : AxisOrigin{{kPlain, extent}};
}

Origins PlainAxes(const Shape& shape) {
  Origins axes;
  for (const int64_t extent : shape) axes.push_back(PlainAxis(extent));
  return axes;
}

bool IsPlain(const AxisOrigin& axis) {
  return std::ranges::all_of(axis, [](const Factor& factor) { return factor.kind == kPlain; });
}

std::optional<AxisOrigin> Joined(Origins parts) {
  if (CountFactors(parts) > kMaxJoinedFactors) return std::nullopt;
  Factor whole = {.kind = kJoined, .parts = std::move(parts)};
  whole.extent = ExtentAfter(whole, {0, 0});
  return std::ranges::all_of(whole.parts, IsPlain) ? PlainAxis(whole.extent) : AxisOrigin{whole};
}

std::optional<Origins> Regrouped(const Origins& axes, const Shape& shape) {
  AxisOrigin all;
  for (const AxisOrigin& axis : axes) {
    for (const Factor& factor : axis) {
      if (factor.kind == kPlain && !all.empty() && all.back().kind == kPlain) {
        all.back().extent *= factor.extent;
      } else {
        all.push_back(factor);
      }
    }
  }
  Origins groups;
  auto next = all.begin();
  for (int64_t wanted : shape) {
    AxisOrigin& group = groups.emplace_back();
    while (wanted > 1) {
      if (next == all.end() || next->extent == 0) return std::nullopt;
      if (wanted % next->extent == 0) {
        wanted /= next->extent;
        group.push_back(*next++);
      } else if (next->kind == kPlain && next->extent % wanted == 0) {
        next->extent /= wanted;
        group.push_back({kPlain, std::exchange(wanted, 1)});
      } else {
        return std::nullopt;
      }
    }
  }
  return groups;
}

int64_t ExtentAfter(const AxisOrigin& axis, Extent cut) {
  int64_t extent = 1;
  for (const Factor& factor : axis) extent *= ExtentAfter(factor, cut);
  return extent;
}

Shape ShapeAfter(const Origins& axes, Extent cut) {
  Shape shape;
  for (const AxisOrigin& axis : axes) shape.push_back(ExtentAfter(axis, cut));
  return shape;
}

HostTensor CroppedAfter(const HostTensor& tensor, const Origins& axes, Extent cut) {
  HostTensor cropped = tensor;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!IsPlain(axes[axis])) cropped = Gathered(cropped, axis, PositionsAfter(axes[axis], cut));
  }
  return cropped;
}

}  // namespace spotter
