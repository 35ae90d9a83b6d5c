#include "engine/tools/workload.h"

#include <algorithm>

namespace spotter::tools {
namespace {

constexpr Extent kUsualSize = {640, 640};
constexpr int64_t kColours = 3;

bool IsOpen(const Shape& shape) { return std::ranges::count(shape, kFreeExtent) > 0; }

Extent ServedSize(const DetectorOptions& model) {
  const auto detector = Detector::Load(model);
  if (!detector.ok()) return kUsualSize;
  return {(*detector)->info().input_height, (*detector)->info().input_width};
}

Shape FullShape(Shape shape, const DetectorOptions& model) {
  if (!shape.empty() && shape[0] == kFreeExtent) shape[0] = 1;
  if (shape.size() != 4 || !IsOpen(shape)) return shape;
  const Extent size = ServedSize(model);
  const Shape full = shape[3] == kColours ? Shape{1, size.height, size.width, kColours}
                                          : Shape{1, kColours, size.height, size.width};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kFreeExtent) shape[axis] = full[axis];
  }
  return shape;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const DetectorOptions& model) {
  auto network = Network::FromFile(model.model, model.isa);
  SPOTTER_RETURN_IF_ERROR(Within(model.model.string(), network.status()));
  return network;
}

absl::StatusOr<std::vector<TensorDesc>> FullInputs(const Network& network,
                                                   const DetectorOptions& model,
                                                   const Shape& given) {
  std::vector<TensorDesc> inputs;
  for (const GraphInput& input : network.graph().inputs) {
    const Shape shape = inputs.empty() && !given.empty() ? given : FullShape(input.shape, model);
    if (IsOpen(shape)) {
      return Invalid("input ", Quoted(network.graph().values[input.value].name),
                     " has an open size; bench takes the first input's from --input-shape");
    }
    inputs.push_back({input.type, shape});
  }
  return inputs;
}

Macs::Macs(const Plan& plan) {
  for (const Step& step : plan.steps()) {
    all += step.work.macs;
    int8 += step.work.int8 ? step.work.macs : 0;
  }
}

}  // namespace spotter::tools
