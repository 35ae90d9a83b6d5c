#include "engine/detect/runner.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "engine/detect/canvas.h"
#include "kernels/element_type.h"

namespace spotter {
namespace {

bool Allows(int64_t declared, int64_t extent) {
  return declared == extent || declared == kFreeExtent;
}

// Returns whether the channels come last.
absl::StatusOr<bool> CheckPictureInput(const GraphInput& input) {
  const Shape& shape = input.shape;
  const auto refuse = [&](const auto&... demand) {
    return Unsupported("the model's input is ", ToString(input.type), " ",
                       absl::StrReplaceAll(ToString(shape), {{"-1", "any"}}), ", but ", demand...);
  };
  const bool channels_last = shape.size() == 4 && shape[1] != 3 && shape[3] == 3;
  if (shape.size() != 4 || !(channels_last || Allows(shape[1], 3)))
    return refuse("must be [1,3,H,W] or [1,H,W,3]");
  if (!Allows(shape[0], 1)) return refuse("must take one picture; export it with a batch of 1");
  if (input.type != DataType::kF32 && input.type != DataType::kF16 && input.type != DataType::kU8)
    return refuse("must be F32, F16 or U8");
  for (const int64_t side : {shape[2], shape[channels_last ? 1 : 3]}) {
    if (side == 0 || side > kMaxInputSide) return refuse("its sides must be 1 to ", kMaxInputSide);
  }
  return channels_last;
}

// Class ids often come as integers.
const float* AsFloats(const Plan::Output& result, cpu::Buffer& buffer) {
  if (result.desc.type == DataType::kF32) return static_cast<const float*>(result.data);
  const int64_t count = ElementCount(result.desc.shape);
  auto* floats = buffer.Reserve<float>(count);
  WithElementType(result.desc.type, [&]<typename T>(T) {
    const T* values = static_cast<const T*>(result.data);
    std::transform(values, values + count, floats, ConvertElement<float, T>);
  });
  return floats;
}

}  // namespace

absl::StatusOr<Runner> Runner::For(const Network& network) {
  const Graph& graph = network.graph();
  const auto picture = std::ranges::max_element(
      graph.inputs, {}, [](const GraphInput& input) { return input.shape.size(); });
  if (picture == graph.inputs.end()) return Unsupported("the model has no input");
  SPOTTER_ASSIGN_OR_RETURN(const bool channels_last, CheckPictureInput(*picture));
  for (const GraphInput& input : graph.inputs) {
    const std::string& name = graph.values[input.value].name;
    if (&input == &*picture || (name == kMaskInput && input.shape.size() == 3) ||
        (name == kSizeInput && input.shape.size() == 2))
      continue;
    return Unsupported("the model has an input ", Quoted(name), "; beside the picture, only ",
                       kMaskInput, " and ", kSizeInput, " are supplied");
  }
  return Runner(network, picture - graph.inputs.begin(), channels_last);
}

Extent Runner::declared_size() const {
  const Shape& shape = graph().inputs[picture_].shape;
  return channels_last_ ? Extent{shape[1], shape[2]} : Extent{shape[2], shape[3]};
}

TensorDesc Runner::Describe(size_t input, Extent canvas) const {
  const GraphInput& declared = graph().inputs[input];
  const DataType type = declared.type == DataType::kF16 ? DataType::kF32 : declared.type;
  if (input == picture_) {
    return channels_last_ ? TensorDesc{type, {1, canvas.height, canvas.width, 3}}
                          : TensorDesc{type, {1, 3, canvas.height, canvas.width}, Layout::kNhwc};
  }
  if (declared.shape.size() == 2) return {type, {1, 2}};
  // The network resizes the mask, so some exports give it a size of its own.
  const auto side = [&](int axis, int64_t free) {
    return declared.shape[axis] == kFreeExtent ? free : declared.shape[axis];
  };
  return {type, {1, side(1, canvas.height), side(2, canvas.width)}};
}

void Runner::Write(size_t input, const TensorDesc& tensor, Extent canvas, const float* pixels,
                   void* values) const {
  WithElementType(tensor.type, [&]<typename T>(T) {
    T* out = static_cast<T*>(values);
    const int64_t count = ElementCount(tensor.shape);
    if (input != picture_ && tensor.shape.size() == 2) {
      out[0] = ConvertElement<T>(canvas.width);
      out[1] = ConvertElement<T>(canvas.height);
    } else if (input != picture_) {
      std::fill_n(out, count, ConvertElement<T>(1));
    } else if (channels_last_ || tensor.layout == Layout::kNhwc) {
      std::transform(pixels, pixels + count, out, ConvertElement<T, float>);
    } else {
      for (int64_t i = 0; i < count; ++i)
        out[i % 3 * (count / 3) + i / 3] = ConvertElement<T>(pixels[i]);
    }
  });
}

std::vector<TensorDesc> Runner::Describe(Extent canvas) const {
  std::vector<TensorDesc> tensors(graph().inputs.size());
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = Describe(i, canvas);
  return tensors;
}

std::vector<void*> Runner::Supply(std::span<const TensorDesc> tensors, Extent canvas,
                                  Memory& memory) const {
  std::vector<void*> addresses;
  memory.inputs_.resize(std::max(memory.inputs_.size(), tensors.size()));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const bool is_canvas = i == picture_ && !takes_bytes();
    addresses.push_back(is_canvas ? static_cast<void*>(memory.Canvas(canvas))
                                  : memory.inputs_[i].Reserve(ByteSize(tensors[i])));
    if (i != picture_) Write(i, tensors[i], canvas, nullptr, addresses.back());
  }
  return addresses;
}

absl::StatusOr<std::span<const Output>> Runner::Run(Extent canvas, cpu::Context& context,
                                                    Memory& memory) const {
  const std::vector<TensorDesc> tensors = Describe(canvas);
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network_->PlanFor(tensors));
  const std::vector<void*> inputs = Supply(tensors, canvas, memory);
  if (takes_bytes())
    Write(picture_, tensors[picture_], canvas, memory.Canvas(canvas), inputs[picture_]);
  SPOTTER_ASSIGN_OR_RETURN(std::vector<Plan::Output> results,
                           plan->Run(context, {{inputs.data(), inputs.size()},
                                               memory.arena_.Reserve(plan->arena_bytes())}));
  return AsOutputs(std::move(results), memory);
}

std::span<const Output> Runner::AsOutputs(std::vector<Plan::Output> results, Memory& memory) {
  memory.results_ = std::move(results);
  memory.outputs_.clear();
  memory.converted_.resize(std::max(memory.converted_.size(), memory.results_.size()));
  for (const Plan::Output& result : memory.results_)
    memory.outputs_.push_back(
        {result.desc.shape, AsFloats(result, memory.converted_[memory.outputs_.size()])});
  return memory.outputs_;
}

std::vector<HostTensor> Runner::Inputs(Extent canvas, const float* pixels) const {
  std::vector<HostTensor> inputs;
  for (size_t i = 0; i < graph().inputs.size(); ++i) {
    const TensorDesc tensor = Describe(i, canvas);
    HostTensor& input = inputs.emplace_back(tensor.type, tensor.shape);
    Write(i, input.desc(), canvas, pixels, input.data());
  }
  return inputs;
}

}  // namespace spotter
