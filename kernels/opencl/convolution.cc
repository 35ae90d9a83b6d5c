#include "kernels/opencl/convolution.h"

#include <algorithm>
#include <bit>

#include "kernels/opencl/operands.h"
#include "kernels/opencl/tuner.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kSharedSource =
#include "convolution.cl.inc"
    ;
constexpr absl::string_view kDirectSource =
#include "convolution_direct.cl.inc"
    ;
constexpr absl::string_view kTiledSource =
#include "convolution_tiled.cl.inc"
    ;

std::string OptionsOf(const ConvolutionTile& tile) {
  return tile.is_direct()
             ? Define("ROWS", tile.rows)
             : absl::StrCat(Define("ROWS", tile.rows), Define("GROUP", tile.group_size),
                            Define("FILTERS", tile.filters), Define("DEPTH", tile.depth),
                            Define("SLICES", tile.slices));
}

// Sizes within a factor of two count as one, so that a new canvas seldom needs tuning.
std::string TuningKey(const ConvolutionDesc& desc, const std::vector<ConvolutionTile>& tiles) {
  std::string way = absl::StrCat(kSharedSource, kDirectSource, kTiledSource);
  for (const ConvolutionTile& tile : tiles) absl::StrAppend(&way, tile.group_size, OptionsOf(tile));
  return absl::StrCat("convolution ", std::hash<std::string>()(way), " ", ToString(desc.input.type),
                      ToString(desc.input.layout), desc.may_round_operands ? " rounded " : " ",
                      ToString(desc.weights.shape), desc.groups, ToString(desc.window.stride),
                      ToString(desc.window.dilation),
                      std::bit_width<uint64_t>(desc.output.pixels()));
}

// Zeros, since stray subnormals or NaN could change the times.
absl::StatusOr<Buffer> Blank(const Device& device, const TensorDesc& tensor) {
  if (!tensor.described()) return Buffer();
  const std::vector<std::byte> zeros(ByteSize(tensor));
  return Buffer::Upload(device, zeros.data(), std::ssize(zeros));
}

}  // namespace

absl::Status Convolution::Check(const ConvolutionDesc& desc) {
  using enum DataType;
  ConvolutionDesc wide = desc;
  for (TensorDesc* tensor : {&wide.input, &wide.weights, &wide.bias, &wide.output, &wide.residual})
    tensor->type = Widened(tensor->type);
  SPOTTER_RETURN_IF_ERROR(Validate(wide));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("input", desc.input, {kF32, kF16, kQAsymm8}));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("output", desc.output, {kF32, kF16, kQAsymm8}));
  if (desc.residual_order != Residual::kNone)
    SPOTTER_RETURN_IF_ERROR(CheckTensor("residual", desc.residual, {kF32, kF16, kQAsymm8}));
  if (desc.Requantizes() && desc.rounding == Rounding::kFixedPoint)
    return Unsupported("rounding: on OpenCL, QASYMM8 needs kOnceToEven");
  return absl::OkStatus();
}

absl::StatusOr<Convolution> Convolution::Create(const ConvolutionDesc& desc, const Filter& filter) {
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  const DeviceInfo& device = filter.device_.info();
  absl::StatusOr<Convolution> guessed = Create(desc, filter, GuessTile(device, desc));
  return absl::IsUnimplemented(guessed.status()) ? Create(desc, filter, TilesFor(device, desc)[0])
                                                 : guessed;
}

absl::StatusOr<Convolution> Convolution::Create(ConvolutionDesc desc, const Filter& filter,
                                                const ConvolutionTile& tile) {
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  if (!filter.Fits(desc)) {
    return Invalid("filter: it was not made for weights ", ToString(desc.weights.shape),
                   " with this bias and groups");
  }
  const Device& device = filter.device_;
  const auto unfit = [&] {
    return Unsupported("tile is", OptionsOf(tile), ", which ", device.info().name, " cannot run");
  };
  if (std::ranges::count(TilesFor(device.info(), desc), tile) == 0) return unfit();
  const auto [stored, input_scale, input_zero, unused] =
      CodingOf(desc.input.type, desc.input.quantization);
  SPOTTER_ASSIGN_OR_RETURN(
      Kernel kernel,
      Kernel::Build(device,
                    absl::StrCat(kSharedSource, tile.is_direct() ? kDirectSource : kTiledSource),
                    absl::StrCat(Define("INPUT", stored), Define("HALF_WEIGHTS", filter.is_half_),
                                 Define("SHARED_INPUT", filter.shares_input_), OptionsOf(tile)),
                    "convolve"));
  // A kernel may need too many registers for its work-group.
  if (!tile.is_direct() && kernel.MaxGroupSize() < tile.group_size) return unfit();

  if (desc.residual_order == Residual::kNone) desc.residual = {};
  Buffer table;
  if (!desc.output_table.empty()) {
    SPOTTER_ASSIGN_OR_RETURN(
        table, Buffer::Upload(device, desc.output_table.data(), std::ssize(desc.output_table)));
  }
  const TensorDesc& output = desc.output;
  const Window& window = desc.window;
  std::vector<Argument> constants = {
      filter.weights_, filter.factors_, table, output.pixels(), output.channels(),
      desc.weights.channels(), output.channels() / desc.groups, ToUint2(desc.weights.extent()),
      ToUint2(desc.input.extent()), ToUint2(output.extent()), ToUint2(window.stride),
      ToUint2(window.dilation), ToUint2(window.pad_before), StridesAsUint4(desc.input),
      StridesAsUint4(output), StridesAsUint4(desc.residual), input_zero,
      // An S32 bias is in steps of the sums.
      Float2{input_scale, desc.bias.type == DataType::kS32 ? input_scale : 1},
      CodingOf(output.type, output.quantization),
      CodingOf(desc.residual.type, desc.residual.quantization),
      static_cast<int64_t>(desc.residual_order), int64_t{table.present()}, desc.activation};
  if (tile.is_direct()) {
    kernel.PlanItems(CeilDiv(output.pixels(), tile.rows) * CeilDiv(output.channels(), 4),
                     std::move(constants), tile.group_size);
  } else {
    kernel.Plan(tile.GroupsFor(output), tile.group_size, std::move(constants));
  }
  return Convolution(std::move(desc), std::move(kernel));
}

absl::StatusOr<Convolution> Convolution::Tuned(const ConvolutionDesc& desc, const Filter& filter) {
  const Device& device = filter.device_;
  if (!device.info().is_gpu) return Create(desc, filter);
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  const std::vector<ConvolutionTile> tiles = TilesFor(device.info(), desc);
  Buffer input;
  Buffer output;
  Buffer residual;
  const auto way = [&](size_t index) -> absl::StatusOr<Tuner::Trial> {
    SPOTTER_ASSIGN_OR_RETURN(const Convolution convolution, Create(desc, filter, tiles[index]));
    if (!input.present()) {
      SPOTTER_ASSIGN_OR_RETURN(input, Blank(device, desc.input));
      SPOTTER_ASSIGN_OR_RETURN(output, Buffer::Allocate(device, ByteSize(desc.output)));
      SPOTTER_ASSIGN_OR_RETURN(residual, Blank(device, convolution.desc_.residual));
    }
    return [&, convolution] { return convolution.Run(input, output, residual); };
  };
  SPOTTER_ASSIGN_OR_RETURN(const size_t fastest,
                           Tuner::Fastest(device, TuningKey(desc, tiles), tiles.size(), way));
  return Create(desc, filter, tiles[fastest]);
}

absl::Status Convolution::Run(const Buffer& input, const Buffer& output,
                              const Buffer& residual) const {
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"output", output, desc_.output},
                    {{"input", input, desc_.input},
                     {"residual", residual, desc_.residual, /*may_be_output=*/true}}));
  return Kernel::Enqueue({{kernel_, {input, output, residual}}});
}

}  // namespace spotter::opencl
