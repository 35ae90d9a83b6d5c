// A matrix product is a 1x1 convolution: the rows of A are pixels, and the columns of B filters.

#include "engine/runtime/operators/factories.h"
#include "engine/runtime/operators/packed_filter.h"

namespace spotter::operators {
namespace {

View WithLastTwoSwapped(const View& view) {
  Shape order = AllAxes(view.rank());
  std::swap(order[view.rank() - 1], order[view.rank() - 2]);
  return view.Transposed(order);
}

// A matrix [rows, channels] as a picture of one row.
View AsPicture(const View& matrix) {
  return *matrix.Transposed({1, 0}).Reshaped({1, matrix.shape[1], 1, matrix.shape[0]});
}

absl::Status Mismatch(const Shape& a, const Shape& b) {
  return Invalid("cannot multiply ", ToString(a), " by ", ToString(b));
}

absl::StatusOr<PackedFilter> PackColumns(const HostTensor& matrix, const HostTensor* bias,
                                         std::vector<Quantization> quantization, cpu::Isa isa,
                                         bool for_device = false) {
  const int64_t depth = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  HostTensor turned(matrix.type(), {columns, depth});
  SPOTTER_ASSIGN_OR_RETURN(const auto copy,
                           cpu::Elementwise::Create({.shape = matrix.shape(),
                                                     .a = {matrix.type(), {columns, 1}},
                                                     .output = {matrix.type(), {1, depth}}},
                                                    isa));
  cpu::Context context;
  SPOTTER_RETURN_IF_ERROR(copy.Run(context, matrix.data(), nullptr, turned.data()));
  return PackedFilter::Pack({.shape = {columns, depth, 1, 1},
                             .values = &turned,
                             .bias = bias,
                             .quantization = std::move(quantization),
                             .for_device = for_device},
                            isa);
}

// All the rows of `a` times one packed matrix.
absl::StatusOr<View> MultiplyPacked(PlanBuilder& builder, const View& a, const PackedFilter& filter,
                                    PackedFilter::Use use, DataType type) {
  const int64_t columns = filter.shape()[0];
  const int64_t depth = filter.shape()[1];
  if (a.rank() == 0 || a.shape.back() != depth) return Mismatch(a.shape, {depth, columns});
  Shape shape = a.shape;
  shape.back() = columns;
  SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(type, shape));
  if (output.size() == 0) return output;
  const int64_t rows = a.size() / depth;
  SPOTTER_ASSIGN_OR_RETURN(const View matrix, builder.Reshaped(a, {rows, depth}));
  SPOTTER_ASSIGN_OR_RETURN(use.input, builder.Nhwc(AsPicture(matrix)));
  use.output = AsPicture(*output.Reshaped({rows, columns}));
  SPOTTER_RETURN_IF_ERROR(filter.Emit(builder, use));
  return output;
}

// Matrices that are both computed, as in attention. Each of B is packed as it is needed. `desc`
// brings the types, and the zeros of integers.
absl::StatusOr<View> MultiplyBatches(PlanBuilder& builder, View a, View b, ConvolutionDesc desc) {
  SPOTTER_ASSIGN_OR_RETURN(
      const Shape batches,
      BroadcastShape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2}));
  const auto with = [&](int64_t rows, int64_t columns) {
    Shape shape = batches;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.back();
  SPOTTER_ASSIGN_OR_RETURN(const View output,
                           builder.NewTemporary(desc.output.type, with(rows, columns)));
  if (output.size() == 0) return output;
  if (depth == 0) return ScalarView(output.type, 0).Broadcast(output.shape);

  if (a.strides.back() != 1 || a.strides[a.rank() - 2] < depth) {
    SPOTTER_ASSIGN_OR_RETURN(a, builder.RowMajor(a));
  }
  SPOTTER_ASSIGN_OR_RETURN(b, builder.RowMajor(WithLastTwoSwapped(b)));
  desc.input = {desc.input.type,
                {1, depth, 1, rows},
                Layout::kNhwc,
                a.strides[a.rank() - 2],
                desc.input.quantization};
  desc.weights = {desc.input.type, {columns, depth, 1, 1}, Layout::kNhwc};
  desc.output = {output.type, {1, columns, 1, rows}, Layout::kNhwc};
  SPOTTER_RETURN_IF_ERROR(Validate(desc));

  const auto strides = [&](const View& view, int64_t length) {
    const Shape all = view.Broadcast(with(length, depth)).strides;
    return Shape(all.begin(), all.end() - 1);
  };
  const MatrixProductDesc whole = {
      batches, rows, columns, depth, strides(a, rows), strides(b, columns)};
  const auto run = [desc, whole, isa = builder.isa()](cpu::Context& context, const Step::Inputs& in,
                                                      void* out) -> absl::Status {
    Shape index(whole.batches.size());
    const auto at = [&](const void* start, const Shape& steps) {
      return static_cast<const std::byte*>(start) +
             OffsetAt(index, steps) * SizeOf(desc.input.type);
    };
    auto* to = static_cast<std::byte*>(out);
    do {
      SPOTTER_ASSIGN_OR_RETURN(
          const auto product,
          cpu::Convolution::Create(desc, at(in[1], whole.b_strides), nullptr, isa));
      SPOTTER_RETURN_IF_ERROR(product.Run(context, at(in[0], whole.a_strides), to));
      to += ByteSize(desc.output);
    } while (Advance(index, whole.batches));
    return absl::OkStatus();
  };
  // Packing a matrix costs about this much, however small it is.
  constexpr int64_t kOverhead = 1 << 16;
  SPOTTER_RETURN_IF_ERROR(builder.Emit(
      {a, b}, output, run,
      {output.size() * depth, IsQuantized(desc.input.type), ElementCount(batches) * kOverhead},
      output.type == DataType::kF32 ? std::optional(KernelDesc{whole}) : std::nullopt));
  return output;
}

// By NumPy's rule, a vector is a matrix for the while, and the added axis goes again.
absl::StatusOr<View> Multiply(PlanBuilder& builder, const View& left, const View& right,
                              const ConvolutionDesc& desc) {
  if (left.rank() == 0 || right.rank() == 0 || left.type != right.type)
    return Mismatch(left.shape, right.shape);
  const View a = left.rank() == 1 ? left.Repeated(0, 1) : left;
  const View b = right.rank() == 1 ? right.Repeated(1, 1) : right;
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  if (depth != b.shape[b.rank() - 2]) return Mismatch(left.shape, right.shape);

  // Where B is the largest of the three, the transposed product packs A instead.
  const bool turns = a.type == DataType::kF32 && rows < std::min(depth, b.shape.back());
  SPOTTER_ASSIGN_OR_RETURN(View product, turns ? MultiplyBatches(builder, WithLastTwoSwapped(b),
                                                                 WithLastTwoSwapped(a), desc)
                                               : MultiplyBatches(builder, a, b, desc));
  if (turns) product = WithLastTwoSwapped(product);
  Shape shape = product.shape;
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  return builder.Reshaped(product, shape);
}

}  // namespace

absl::StatusOr<View> MultiplyFloats(PlanBuilder& builder, const View& a, const View& b) {
  return Multiply(builder, a, b, {.input = {DataType::kF32}, .output = {DataType::kF32}});
}

// Gemm's transA, which leaves a vector as it is.
absl::StatusOr<Operator> TransposeMatrices(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) {
    const View& a = builder.Input(0);
    return builder.SetOutput(a.rank() < 2 ? a : WithLastTwoSwapped(a));
  };
}

// The passes may have given one with constant weights a bias and an activation.
absl::StatusOr<Operator> MatMul(NodeReader& reader, cpu::Isa isa) {
  const HostTensor* weights = reader.Constant(1);
  if (weights == nullptr || weights->shape().size() != 2 || weights->size() == 0) {
    return [](PlanBuilder& builder) {
      return builder.SetOutput(MultiplyFloats(builder, builder.Input(0), builder.Input(1)));
    };
  }
  SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter,
                           PackColumns(*weights, reader.Constant(2), {}, isa, reader.for_device()));
  reader.Take(1);
  reader.Take(2);
  return [filter](PlanBuilder& builder) {
    return builder.SetOutput(MultiplyPacked(builder, builder.Input(0), filter,
                                            {.activation = builder.node().activation},
                                            DataType::kF32));
  };
}

absl::StatusOr<Operator> MatMulInteger(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const View a, AsUnsigned(builder, builder.Input(0)));
    SPOTTER_ASSIGN_OR_RETURN(const View b, AsUnsigned(builder, builder.Input(1)));
    SPOTTER_ASSIGN_OR_RETURN(const View zero, UnsignedZero(builder, 2, builder.Input(0).type));
    SPOTTER_ASSIGN_OR_RETURN(auto zeros, FilterZeros(builder, 3, builder.Input(1).type,
                                                     b.rank() < 2 ? 1 : b.shape.back()));
    if (b.is_constant() && b.rank() == 2 && b.size() != 0) {
      SPOTTER_ASSIGN_OR_RETURN(const auto weights, builder.Evaluate(b));
      SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter,
                               PackColumns(*weights, nullptr, std::move(zeros), builder.isa()));
      return builder.SetOutput(
          MultiplyPacked(builder, a, filter, {.input_zero = zero}, DataType::kS32));
    }
    SPOTTER_ASSIGN_OR_RETURN(const auto known_zero, builder.Evaluate(zero));
    return builder.SetOutput(Multiply(
        builder, a, b,
        {.input = {.type = DataType::kQAsymm8, .quantization = {1, *known_zero->data<uint8_t>()}},
         .output = {DataType::kS32},
         .filter_quantization = std::move(zeros)}));
  };
}

}  // namespace spotter::operators
