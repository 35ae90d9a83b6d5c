#include "engine/tools/workload.h"

#include <algorithm>

#include "engine/quantize/pictures.h"
#include "kernels/opencl/disk_cache.h"

namespace spotter::tools {
namespace {

constexpr int64_t kUsualSide = 640;
constexpr int64_t kColours = 3;

bool IsOpen(const Shape& shape) { return std::ranges::count(shape, kFreeExtent) > 0; }

// Empty if the server would refuse the model.
std::vector<HostTensor> ServedInputs(const DetectorOptions& model) {
  const auto detector = Detector::Load(model);
  if (!detector.ok()) return {};
  return quantize::BlankInputs(**detector).value_or(std::vector<HostTensor>());
}

Shape UsualShape(Shape shape) {
  if (!shape.empty() && shape[0] == kFreeExtent) shape[0] = 1;
  if (shape.size() != 4) return shape;
  const Shape usual = shape[3] == kColours ? Shape{1, kUsualSide, kUsualSide, kColours}
                                           : Shape{1, kColours, kUsualSide, kUsualSide};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kFreeExtent) shape[axis] = usual[axis];
  }
  return shape;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const DetectorOptions& model, Target target) {
  auto network = Network::FromFile(model.model, model.isa,
                                   model.exact ? Precision::kExact : Precision::kFast, target);
  SPOTTER_RETURN_IF_ERROR(Within(model.model.string(), network.status()));
  return network;
}

absl::StatusOr<device::Session> OpenSession() {
  SPOTTER_ASSIGN_OR_RETURN(
      opencl::Device opened,
      opencl::Device::Open(opencl::DeviceType::kAny, opencl::DiskCache::UsualFolder()));
  return device::Session(std::move(opened));
}

absl::StatusOr<std::vector<TensorDesc>> FullInputs(const Network& network,
                                                   const DetectorOptions& model,
                                                   const Shape& given) {
  const std::vector<GraphInput>& declared = network.graph().inputs;
  std::vector<HostTensor> served;
  if (given.empty() && std::ranges::any_of(declared, IsOpen, &GraphInput::shape)) {
    served = ServedInputs(model);
  }
  std::vector<TensorDesc> inputs;
  for (const GraphInput& input : declared) {
    Shape shape = served.empty() ? UsualShape(input.shape) : served[inputs.size()].shape();
    if (inputs.empty() && !given.empty()) shape = given;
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
