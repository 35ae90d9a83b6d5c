#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

// Gives each axis a label. Those under "..." get 1, 2, ... from the right, which no letter is.
absl::StatusOr<std::string> Labels(std::string term, int64_t under_ellipsis) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, absl::ascii_isalpha)) return Invalid("the equation is malformed");
  for (int64_t i = 1; i <= under_ellipsis && dots != std::string::npos; ++i)
    term.insert(dots, 1, static_cast<char>(i));
  return term;
}

// The operand with one axis per label of `all`. A label that it has twice takes the diagonal.
absl::StatusOr<View> Align(const View& operand, const std::string& labels, const std::string& all) {
  if (std::ssize(labels) != operand.rank())
    return Invalid("the equation does not fit an operand of ", ToString(operand.shape));
  View view = operand;
  view.shape.assign(all.size(), 1);
  view.strides.assign(all.size(), 0);
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    const size_t place = all.find(labels[axis]);
    if (labels.find(labels[axis]) != axis && view.shape[place] != operand.shape[axis])
      return Invalid("the axes of a diagonal differ in ", ToString(operand.shape));
    view.shape[place] = operand.shape[axis];
    view.strides[place] += operand.strides[axis];
  }
  return view;
}

// Of two aligned operands, summed over the axes from `kept` on, as a batch of matrix products.
absl::StatusOr<View> Contract(PlanBuilder& builder, const View& a, const View& b, int64_t kept) {
  SPOTTER_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(a.shape, b.shape));
  enum Role { kBatch, kRows, kColumns, kDepth };
  Shape axes[4];
  int64_t sizes[4] = {1, 1, 1, 1};
  SPOTTER_RETURN_IF_ERROR(CheckShape(Shape(shape.begin(), shape.begin() + kept)));
  SPOTTER_RETURN_IF_ERROR(CheckShape(Shape(shape.begin() + kept, shape.end())));
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    const Role role = axis >= kept         ? kDepth
                      : b.shape[axis] == 1 ? kRows
                      : a.shape[axis] == 1 ? kColumns
                                           : kBatch;
    axes[role].push_back(axis);
    sizes[role] *= shape[axis];
  }
  const auto in_order = [&](std::initializer_list<Role> roles) {
    Shape order;
    for (const Role role : roles) order.append_range(axes[role]);
    return order;
  };
  const auto matrices = [&](const View& view, Role first, Role second,
                            Role absent) -> Calculator::Result {
    Shape own = shape;
    for (const int64_t axis : axes[absent]) own[axis] = 1;
    SPOTTER_RETURN_IF_ERROR(CheckShape(own));
    return builder.Reshaped(
        view.Broadcast(own).Transposed(in_order({kBatch, first, second, absent})),
        {sizes[kBatch], sizes[first], sizes[second]});
  };
  SPOTTER_ASSIGN_OR_RETURN(const View left, matrices(a, kRows, kDepth, kColumns));
  SPOTTER_ASSIGN_OR_RETURN(const View right, matrices(b, kDepth, kColumns, kRows));

  const Shape order = in_order({kBatch, kRows, kColumns});
  Shape extents;
  Shape back(kept);
  for (const int64_t axis : order) {
    back[axis] = std::ssize(extents);
    extents.push_back(shape[axis]);
  }
  SPOTTER_ASSIGN_OR_RETURN(const View product, Calculator(builder).Reshape(
                                                   MultiplyFloats(builder, left, right), extents));
  return product.Transposed(back);
}

absl::Status EmitEinsum(PlanBuilder& builder, const std::vector<std::string>& terms,
                        const std::optional<std::string>& result) {
  std::vector<std::string> labels;
  std::string used;
  int64_t widest = 0;
  for (const std::string& term : terms) {
    const int64_t rest = builder.Input(labels.size()).rank() - (std::ssize(term) - 3);
    if (term.contains("...")) widest = std::max(widest, rest);
    SPOTTER_ASSIGN_OR_RETURN(labels.emplace_back(), Labels(term, rest));
    used += labels.back();
  }
  std::ranges::sort(used);
  // With no result given, it has the letters that occur once.
  std::string single = "...";
  for (const char label : used) {
    if (absl::ascii_isalpha(label) && used.find(label) == used.rfind(label)) single += label;
  }
  SPOTTER_ASSIGN_OR_RETURN(std::string all, Labels(result.value_or(single), widest));
  const int64_t kept = std::ssize(all);
  for (const char label : all) {
    if (!used.contains(label) || all.find(label) != all.rfind(label))
      return Invalid("the equation's result does not fit its operands");
  }
  for (const char label : used) {
    if (!all.contains(label)) all += label;
  }
  SPOTTER_RETURN_IF_ERROR(CheckShape(Shape(all.size(), 1)));

  const Calculator calculate(builder);
  SPOTTER_ASSIGN_OR_RETURN(View product, Align(builder.Input(0), labels[0], all));
  for (size_t i = 1; i < labels.size(); ++i) {
    SPOTTER_ASSIGN_OR_RETURN(const View factor, Align(builder.Input(i), labels[i], all));
    if (i + 1 == labels.size() && product.type == DataType::kF32 && kept < product.rank())
      return builder.SetOutput(Contract(builder, product, factor, kept));
    SPOTTER_ASSIGN_OR_RETURN(product, calculate(ElementwiseOp::kMultiply, product, factor));
  }
  const Shape axes = AllAxes(product.rank());
  return builder.SetOutput(
      calculate.Reshape(calculate.Along(LineOp::kSum, product, {axes.begin() + kept, axes.end()}),
                        {product.shape.begin(), product.shape.begin() + kept}));
}

}  // namespace

absl::StatusOr<Operator> Einsum(NodeReader& reader, cpu::Isa /*isa*/) {
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(reader.Text("equation", ""), {{" ", ""}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() > 2 || terms.size() != reader.node().inputs.size())
    return Invalid("the equation does not fit ", reader.node().inputs.size(), " operands");
  return [terms, result = sides.size() == 2 ? std::optional(sides[1]) : std::nullopt](
             PlanBuilder& builder) { return EmitEinsum(builder, terms, result); };
}

}  // namespace spotter::operators
