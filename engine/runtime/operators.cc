#include "engine/runtime/operators.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "engine/runtime/operators/factories.h"

namespace spotter {
namespace {

using namespace operators;  // NOLINT(google-build-using-namespace): the table names them all.
using enum DataType;

constexpr size_t kMany = SIZE_MAX;

// F16 is computed as F32, so the two go together.
constexpr DataType kReal[] = {kF32, kF16};
constexpr DataType kFloats[] = {kF32, kF16, kF64};
constexpr DataType kNumbers[] = {kF32, kF16, kF64, kU8, kS8, kU16, kS16, kS32, kS64};
constexpr DataType kAll[] = {kF32, kF16, kF64, kU8, kS8, kU16, kS16, kS32, kS64, kBool};
constexpr DataType kTruth[] = {kBool};
constexpr DataType kBytes[] = {kU8, kS8};
constexpr DataType kRealOrBytes[] = {kF32, kF16, kU8, kS8};
constexpr DataType kQuantizable[] = {kF32, kF16, kS32};
constexpr DataType kCodes[] = {kU8, kS8, kU16, kS16, kS32};
constexpr DataType kExtents[] = {kS64};

// Whether an operator takes quantized inputs as they are stored, or needs them as floats.
enum Reads { kFloat, kStored };

struct Arity {
  size_t required_inputs = 1;
  size_t most_inputs = required_inputs;
  size_t most_outputs = 1;
};

struct Entry {
  absl::string_view op;
  Factory* factory;  // Null if ExpandOperators replaces it by others.
  std::span<const DataType> types;
  Arity arity;
  Reads reads = kFloat;
  absl::string_view limits;
  size_t data_input = 0;
};

constexpr Entry kOperators[] = {
    {"Abs", Function, kNumbers},
    {"Add", Arithmetic, kNumbers, {2}, kStored},
    {"And", Arithmetic, kTruth, {2}},
    {"ArgMax", ArgExtreme, kNumbers},
    {"ArgMin", ArgExtreme, kNumbers},
    {"AveragePool",
     Pool,
     kReal,
     {},
     kFloat,
     "With ceil_mode, not auto_pad VALID, nor dilations with count_include_pad"},
    {"BatchNormalization", BatchNormalization, kReal, {5, 5, 3}},
    {"Cast", Cast, kAll},
    {"CastLike", Cast, kAll, {2}},
    {"Ceil", Function, kFloats},
    {"Clip", Clip, kNumbers, {1, 3}, kStored},
    {"Concat", Concat, kAll, {1, kMany}, kStored},
    {"ConstantOfShape", ConstantOfShape, kExtents},
    {"Conv", Conv, kReal, {2, 3}, kStored, "One or two spatial axes"},
    {"ConvInteger", ConvInteger, kBytes, {2, 4}, kFloat, "One or two spatial axes"},
    {"ConvTranspose", ConvTranspose, kReal, {2, 3}},
    {"Cos", Function, kFloats},
    {"CumSum", CumSum, kNumbers, {2}},
    {"DepthToSpace", MoveBlocks, kAll},
    {"DequantizeLinear", DequantizeLinear, kCodes, {2, 3}},
    {"Div", Arithmetic, kNumbers, {2}, kStored},
    {"Dropout", Dropout, kFloats, {1, 3, 2}, kFloat, "Not in training mode, which is random"},
    {"DynamicQuantizeLinear", DynamicQuantizeLinear, kReal, {1, 1, 3}},
    {"Einsum", Einsum, kNumbers, {1, kMany}},
    {"Elu", Elu, kReal},
    {"Equal", Compare, kAll, {2}},
    {"Erf", Function, kFloats},
    {"Exp", Function, kFloats},
    {"Expand", Expand, kAll, {2}, kStored},
    {"Flatten", Flatten, kAll, {}, kStored},
    {"Floor", Function, kFloats},
    {"Gather", Gather, kAll, {2}},
    {"GatherElements", GatherElements, kAll, {2}},
    {"GatherND", GatherND, kAll, {2}},
    {"Gelu", Gelu, kReal},
    {"Gemm", nullptr, kReal, {2, 3}},
    {"GlobalAveragePool", GlobalPool, kReal},
    {"GlobalMaxPool", GlobalPool, kReal},
    {"Greater", Compare, kNumbers, {2}},
    {"GreaterOrEqual", Compare, kNumbers, {2}},
    {"GridSample", GridSample, kReal, {2}},
    {"GroupNormalization", GroupNormalization, kReal, {3}},
    {"HardSigmoid", Activate, kReal, {}, kStored},
    {"HardSwish", Activate, kReal, {}, kStored},
    {"Identity", Identity, kAll, {}, kStored},
    {"InstanceNormalization", InstanceNormalization, kReal, {3}},
    {"IsInf", IsInf, kFloats},
    {"IsNaN", IsNaN, kFloats},
    {"LayerNormalization", LayerNormalization, kReal, {2, 3, 3}},
    {"LeakyRelu", Activate, kReal, {}, kStored},
    {"Less", Compare, kNumbers, {2}},
    {"LessOrEqual", Compare, kNumbers, {2}},
    {"Log", Function, kFloats},
    {"LogSoftmax", Softmax, kReal},
    {"MatMul", MatMul, kReal, {2}},
    {"MatMulInteger",
     MatMulInteger,
     kBytes,
     {2, 4},
     kFloat,
     "One zero point for A, and one per column at most for B"},
    {"Max", Combine, kNumbers, {1, kMany}},
    {"MaxPool", Pool, kRealOrBytes, {1, 1, 2}, kStored, "Not ceil_mode with auto_pad VALID"},
    {"Mean", Combine, kFloats, {1, kMany}},
    {"Min", Combine, kNumbers, {1, kMany}},
    {"Mish", Activate, kReal, {}, kStored},
    {"Mod", Mod, kNumbers, {2}},
    {"Mul", Arithmetic, kNumbers, {2}, kStored},
    {"Neg", Neg, kNumbers},
    {"NonMaxSuppression", NonMaxSuppression, kReal, {2, 5}},
    {"NonZero", NonZero, kAll},
    {"Not", Not, kTruth},
    {"Or", Arithmetic, kTruth, {2}},
    {"PRelu", Arithmetic, kNumbers, {2}, kStored},
    {"Pad", Pad, kAll, {1, 4}},
    {"Pow", Pow, kNumbers, {2}},
    {"QLinearConv", nullptr, kBytes, {8, 9}, kFloat, "One or two spatial axes"},
    {"QLinearMatMul",
     nullptr,
     kBytes,
     {8},
     kFloat,
     "One scale for A, and one per column at most for B"},
    {"QuantizeLinear", QuantizeLinear, kQuantizable, {2, 3}, kStored},
    {"Range", Range, kNumbers, {3}},
    {"Reciprocal", Reciprocal, kFloats},
    {"ReduceL1", Reduce, kNumbers, {1, 2}},
    {"ReduceL2", Reduce, kFloats, {1, 2}},
    {"ReduceMax", Reduce, kAll, {1, 2}},
    {"ReduceMean", Reduce, kNumbers, {1, 2}},
    {"ReduceMin", Reduce, kAll, {1, 2}},
    {"ReduceProd", Reduce, kNumbers, {1, 2}},
    {"ReduceSum", Reduce, kNumbers, {1, 2}},
    {"ReduceSumSquare", Reduce, kNumbers, {1, 2}},
    {"Relu", Activate, kReal, {}, kStored},
    {"Reshape", Reshape, kAll, {2}, kStored},
    {"Resize",
     Resize,
     kRealOrBytes,
     {1, 4},
     kStored,
     "Integers only by nearest. Before opset 19, align_corners shrinks only to a whole size"},
    {"Round", Function, kFloats},
    {"ScatterElements", ScatterElements, kAll, {3}, kFloat, "Reductions are computed in F64"},
    {"ScatterND", ScatterND, kAll, {3}, kFloat, "Reductions are computed in F64"},
    {"Shape", ShapeOf, kAll, {}, kStored},
    {"Sigmoid", Activate, kReal, {}, kStored},
    {"Sign", Function, kNumbers},
    {"Sin", Function, kFloats},
    {"Size", SizeOfTensor, kAll, {}, kStored},
    {"Slice", Slice, kAll, {1, 5}, kStored},
    {"Softmax", Softmax, kReal},
    {"Softplus", Function, kFloats},
    {"SpaceToDepth", MoveBlocks, kAll},
    {"Split", Split, kAll, {1, 2, kMany}, kStored},
    {"Sqrt", Function, kFloats},
    {"Squeeze", Squeeze, kAll, {1, 2}, kStored},
    {"Sub", Arithmetic, kNumbers, {2}, kStored},
    {"Sum", Combine, kNumbers, {1, kMany}},
    {"Swish", Swish, kReal, {}, kStored},
    {"Tanh", Function, kFloats},
    {"Tile", Tile, kAll, {2}},
    {"TopK", TopK, kNumbers, {1, 2, 2}},
    {"Transpose", Transpose, kAll, {}, kStored},
    {"Unsqueeze", Unsqueeze, kAll, {1, 2}, kStored},
    {"Upsample",
     Resize,
     kRealOrBytes,
     {1, 2},
     kStored,
     "Integers only by nearest. Nearest shrinks only by a whole factor, as does Resize before "
     "opset 11"},
    {.op = "Where", .factory = Where, .types = kAll, .arity = {3}, .data_input = 1},
    {"Xor", Xor, kTruth, {2}},
    // What ONNX Runtime's quantizer writes.
    {"com.microsoft.DequantizeLinear", nullptr, kCodes, {2, 3}},
    {"com.microsoft.QGemm", nullptr, kBytes, {6, 9}},
    {"com.microsoft.QLinearAdd", nullptr, kBytes, {7, 8}},
    {"com.microsoft.QLinearAveragePool", nullptr, kBytes, {4, 5}, kFloat, "Not channels_last"},
    {"com.microsoft.QLinearConcat", nullptr, kBytes, {5, kMany}},
    {"com.microsoft.QLinearGlobalAveragePool", nullptr, kBytes, {5}, kFloat, "Not channels_last"},
    {"com.microsoft.QLinearLeakyRelu", nullptr, kBytes, {4, 5}},
    {"com.microsoft.QLinearMul", nullptr, kBytes, {7, 8}},
    {"com.microsoft.QLinearSigmoid", nullptr, kBytes, {4, 5}},
    {"com.microsoft.QLinearSoftmax", nullptr, kBytes, {5}},
    {"com.microsoft.QuantizeLinear", nullptr, kQuantizable, {2, 3}},
};

// Only passes make these.
constexpr Entry kInternalOperators[] = {
    {"Requantize", Identity, kReal, {}, kStored},
    {"StandardizeGroups", StandardizeGroups, kReal, {2}},
    {"TransposeMatrices", TransposeMatrices, kReal},
};

const Entry* Find(std::span<const Entry> entries, absl::string_view op) {
  const auto found = std::ranges::find(entries, op, &Entry::op);
  return found == entries.end() ? nullptr : &*found;
}

absl::Status CheckType(const Entry& entry, DataType type) {
  if (std::ranges::contains(entry.types, type)) return absl::OkStatus();
  const auto name = [](std::string* out, DataType each) { absl::StrAppend(out, ToString(each)); };
  return Unsupported("its data is ", ToString(type), ", but must be ",
                     absl::StrJoin(entry.types, " or ", name));
}

absl::StatusOr<Operator> Prepare(const Graph& graph, Node& node, cpu::Isa isa) {
  const Entry* entry = Find(kOperators, node.op);
  if (entry == nullptr) entry = Find(kInternalOperators, node.op);
  if (entry == nullptr || entry->factory == nullptr)
    return Unsupported("the operator is not supported");
  const Arity& arity = entry->arity;
  const size_t required = arity.most_inputs == kMany ? node.inputs.size() : arity.required_inputs;
  for (size_t i = 0; i < required; ++i) {
    if (node.input(i) == kNoValue) return Invalid("input ", i, " is missing");
  }
  NodeReader reader(graph, node);
  SPOTTER_ASSIGN_OR_RETURN(Operator op, entry->factory(reader, isa));
  SPOTTER_RETURN_IF_ERROR(reader.Finish());
  for (const size_t input : reader.taken()) {
    if (input < node.inputs.size()) node.inputs[input] = kNoValue;
  }
  return [entry, op = std::move(op)](PlanBuilder& builder) -> absl::Status {
    // A Conv that is quantized in each run takes the codes as they come.
    if (!builder.HasInput(Node::kScaleInput) || builder.node().op != "Conv")
      SPOTTER_RETURN_IF_ERROR(CheckType(*entry, builder.Input(entry->data_input).value_type()));
    if (entry->reads == kFloat) SPOTTER_RETURN_IF_ERROR(builder.DecodeInputs());
    return op(builder);
  };
}

}  // namespace

std::vector<OperatorInfo> SupportedOperators() {
  std::vector<OperatorInfo> list;
  for (const Entry& entry : kOperators)
    list.push_back({entry.op, {entry.types.begin(), entry.types.end()}, entry.limits});
  return list;
}

bool IsSupported(absl::string_view op) { return Find(kOperators, op) != nullptr; }

absl::Status CheckOperator(const Node& node) {
  const Entry* entry = Find(kOperators, node.op);
  if (entry == nullptr) return Unsupported("the operator is not supported");
  const Arity& arity = entry->arity;
  if (node.inputs.size() < arity.required_inputs || node.inputs.size() > arity.most_inputs)
    return Invalid("it cannot have ", node.inputs.size(), " inputs");
  if (node.outputs.empty() || node.outputs.size() > arity.most_outputs)
    return Unsupported(node.outputs.size(), " outputs are not supported");
  return absl::OkStatus();
}

absl::StatusOr<Operator> PrepareOperator(const Graph& graph, Node& node, cpu::Isa isa) {
  absl::StatusOr<Operator> op = Prepare(graph, node, isa);
  if (!op.ok()) return Within(node.Label(), op.status());
  return op;
}

}  // namespace spotter
