#include "kernels/opencl/elementwise.h"

#include <algorithm>

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

using enum ElementwiseOp;

constexpr absl::string_view kElementwiseSource =
#include "elementwise.cl.inc"
    ;

constexpr size_t kMaxAxes = 6;

struct NamedOp {
  const char* name;
  ElementwiseOp op;
};

constexpr NamedOp kOps[] = {
    {"COPY", kCopy},     {"ADD", kAdd},           {"SUBTRACT", kSubtract}, {"MULTIPLY", kMultiply},
    {"DIVIDE", kDivide}, {"MINIMUM", kMin},       {"MAXIMUM", kMax},       {"PRELU", kPRelu},
    {"ABSOLUTE", kAbs},  {"SQUARE_ROOT", kSqrt},  {"EXPONENTIAL", kExp},   {"ERROR_FUNCTION", kErf},
    {"TANH", kTanh},     {"SOFTPLUS", kSoftplus}, {"LOGARITHM", kLog}};

// The strides of a, b and the output, and the extent.
using Axis = std::array<int64_t, 4>;

// As few as can be, in the output's order with the innermost first.
std::vector<Axis> AxesOf(const ElementwiseDesc& desc) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < desc.shape.size(); ++i) {
    if (desc.shape[i] == 1) continue;
    axes.push_back({desc.a.strides[i], IsUnary(desc.op) ? 0 : desc.b.strides[i],
                    desc.output.strides[i], desc.shape[i]});
  }
  std::ranges::sort(axes, {}, [](const Axis& axis) { return std::abs(axis[2]); });
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    const auto continues = [&](int i) { return axis[i] == merged.back()[i] * merged.back()[3]; };
    if (!merged.empty() && continues(0) && continues(1) && continues(2)) {
      merged.back()[3] *= axis[3];
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// Negative numbers wrap around.
Uint4 ToUint4(const Axis& axis) {
  Uint4 words{};
  std::ranges::copy(axis, words.begin());
  return words;
}

}  // namespace

Reach::Reach(const Shape& shape, const Shape& strides) {
  for (size_t i = 0; i < shape.size(); ++i) {
    lowest += (shape[i] - 1) * std::min<int64_t>(strides[i], 0);
    count += (shape[i] - 1) * std::abs(strides[i]);
  }
}

absl::Status Elementwise::Check(const ElementwiseDesc& desc) {
  using enum DataType;
  ElementwiseDesc wide = desc;
  for (Strided* operand : {&wide.a, &wide.b, &wide.output}) operand->type = Widened(operand->type);
  SPOTTER_RETURN_IF_ERROR(Validate(wide));
  if (std::ranges::count(kOps, desc.op, &NamedOp::op) == 0)
    return Unsupported("op: OpenCL has no such operation");
  const auto is_real = [](const Strided& operand) {
    return operand.type == kF32 || operand.type == kQAsymm8;
  };
  const bool copies_bytes =
      desc.op == kCopy && desc.a.type == kU8 && (desc.output.type == kU8 || is_real(wide.output));
  if (!copies_bytes &&
      !(is_real(wide.a) && is_real(wide.output) && (IsUnary(desc.op) || is_real(wide.b)))) {
    return Unsupported("on OpenCL, the operands must be F32, F16 or QASYMM8");
  }
  if (AxesOf(desc).size() <= kMaxAxes) return absl::OkStatus();
  return Unsupported("shape is ", ToString(desc.shape), ", past the limit of ", kMaxAxes, " axes");
}

absl::StatusOr<Elementwise> Elementwise::Create(const Device& device, const ElementwiseDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  std::string options;
  for (const auto& [name, op] : kOps) options += Define(name, op);
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel,
                           Kernel::Build(device, kElementwiseSource, options, "map_elements"));

  std::vector<Axis> axes = AxesOf(desc);
  axes.resize(kMaxAxes, {0, 0, 0, 1});
  const int64_t items = ElementCount(desc.shape) / axes[0][3] * CeilDiv(axes[0][3], 4);
  const Strided& b = IsUnary(desc.op) ? desc.a : desc.b;
  const auto start = [&](const Strided& of) { return -Reach(desc.shape, of.strides).lowest; };
  std::vector<Argument> constants = {items, ToUint4({start(desc.a), start(b), start(desc.output)})};
  for (const Axis& axis : axes) constants.emplace_back(ToUint4(axis));
  for (const Strided* operand : {&desc.a, &b, &desc.output})
    constants.emplace_back(CodingOf(operand->type, operand->quantization));
  constants.insert(constants.end(),
                   {static_cast<int64_t>(desc.op), int64_t{!IsUnary(desc.op)}, desc.activation});
  kernel.PlanItems(items, std::move(constants));
  return Elementwise(desc, std::move(kernel));
}

absl::Status Elementwise::Run(const Buffer& a, const Buffer& b, const Buffer& output) const {
  const auto check = [&](absl::string_view name, const Buffer& buffer, const Strided& operand) {
    return CheckBuffer(kernel_.device(), name, buffer, operand.type,
                       Reach(desc_.shape, operand.strides).count);
  };
  const Buffer& second = IsUnary(desc_.op) ? a : b;
  SPOTTER_RETURN_IF_ERROR(check("a", a, desc_.a));
  if (!IsUnary(desc_.op)) SPOTTER_RETURN_IF_ERROR(check("b", b, desc_.b));
  SPOTTER_RETURN_IF_ERROR(check("output", output, desc_.output));
  SPOTTER_RETURN_IF_ERROR(CheckFrames(output, {a, second}));
  return Kernel::Enqueue({{kernel_, {a, second, output}}});
}

}  // namespace spotter::opencl
