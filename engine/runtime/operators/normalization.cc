#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/instance_norm.h"

namespace spotter::operators {

absl::StatusOr<Operator> InstanceNormalization(NodeReader& reader, cpu::Isa /*isa*/) {
  return [epsilon = reader.Float("epsilon", 1e-5f)](PlanBuilder& builder) -> absl::Status {
    std::vector<View> inputs(3);
    SPOTTER_ASSIGN_OR_RETURN(inputs[0], builder.Nhwc(builder.Input(0)));
    const Shape shape = inputs[0].shape;
    for (const size_t i : {1, 2}) {
      SPOTTER_ASSIGN_OR_RETURN(inputs[i], builder.RowMajor(builder.Input(i)));
      SPOTTER_RETURN_IF_ERROR(CheckLike(i == 1 ? "scale" : "B", {inputs[i].type, inputs[i].shape},
                                        {DataType::kF32}, {shape[1]}));
    }
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(DataType::kF32, shape, NhwcStrides));
    const InstanceNormDesc desc = {.input = *inputs[0].AsNhwc(),
                                   .output = *output.AsNhwc(),
                                   .epsilon = epsilon,
                                   .per_channel = true,
                                   .activation = builder.node().activation};
    SPOTTER_ASSIGN_OR_RETURN(auto kernel, cpu::InstanceNorm::Create(desc, builder.isa()));
    return builder.Emit(
        std::move(inputs), output,
        [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
          return kernel.Run(context, in[0], out, static_cast<const float*>(in[1]),
                            static_cast<const float*>(in[2]));
        });
  };
}

}  // namespace spotter::operators
