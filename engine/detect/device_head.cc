#include "engine/detect/device_head.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace spotter {
namespace {

using opencl::BoxList;

// The first read brings this many candidates, which is nearly always all of them.
constexpr int64_t kUsualCandidates = 512;

std::array<std::optional<Field>, 4> FieldsOf(const Branch& branch) {
  return {branch.scores.classes, branch.scores.objectness, branch.boxes, branch.landmarks};
}

int64_t LandmarksOf(const Branch& branch) {
  return branch.landmarks ? branch.landmarks->columns / branch.locate.rule.landmark_columns : 0;
}

template <typename T>
T At(const uint32_t* words) {
  T value;
  std::memcpy(static_cast<void*>(&value), words, sizeof(value));
  return value;
}

}  // namespace

bool DeviceHead::Suits(const Head& head, const device::Program& program) {
  return program.leaves_outputs_on_device() &&
         std::ranges::all_of(head.branches, [&](const Branch& branch) {
           return !branch.scores.class_id && LandmarksOf(branch) == head.landmarks;
         });
}

absl::StatusOr<DeviceHead> DeviceHead::Create(const opencl::Device& device, const Head& head,
                                              const Plan& plan, Extent canvas) {
  std::vector<Output> outputs;
  for (const TensorDesc& output : plan.outputs()) outputs.push_back({output.shape, nullptr});
  const auto place = [&](const Field& field) { return field.PlaceIn(outputs[field.output].shape); };
  const auto layout = [&](const std::optional<Field>& field) {
    if (!field) return opencl::TableLayout();
    const auto [first, rows, row_step, column_step] = place(*field);
    return opencl::TableLayout{first, row_step, column_step, field->columns};
  };

  DeviceHead made(head);
  for (const Branch& branch : head.branches) {
    // That is the model's fault, and must not count against the device.
    if (const absl::Status fit = branch.CheckRows(outputs, canvas); !fit.ok())
      return Invalid(fit.message());
    std::vector<Anchor> anchors(place(branch.boxes).rows);
    for (int64_t row = 0; row < std::ssize(anchors); ++row)
      anchors[row] = branch.AnchorOf(row, canvas);
    const auto [classes, objectness, boxes, landmarks] = FieldsOf(branch);
    SPOTTER_ASSIGN_OR_RETURN(
        opencl::BoxFinder finder,
        opencl::BoxFinder::Create(device,
                                  {std::ssize(made.finders_), layout(classes), layout(objectness),
                                   layout(boxes), layout(landmarks), branch.scores.form,
                                   branch.scores.geometric_mean, branch.locate.rule, canvas},
                                  anchors));
    made.finders_.push_back(std::move(finder));
    made.rows_ += std::ssize(anchors);
  }
  return made;
}

int64_t DeviceHead::ListBytes(int64_t entries) const {
  return sizeof(BoxList) + entries * BoxList::EntryBytes(head_->landmarks);
}

absl::Status DeviceHead::Queue(const device::Program& program, const opencl::Buffer& frames,
                               const opencl::Buffer& lists) const {
  for (size_t i = 0; i < finders_.size(); ++i) {
    std::vector<opencl::Buffer> tables;
    for (const std::optional<Field>& field : FieldsOf(head_->branches[i])) {
      SPOTTER_ASSIGN_OR_RETURN(tables.emplace_back(),
                               field ? program.OutputIn(frames, field->output) : opencl::Buffer());
    }
    SPOTTER_RETURN_IF_ERROR(finders_[i].Run(tables[0], tables[1], tables[2], tables[3], lists));
  }
  return absl::OkStatus();
}

absl::Status DeviceHead::Decode(device::Session& session, const device::Program& program,
                                const opencl::Buffer& frames,
                                std::span<Search* const> searches) const {
  const int64_t count = std::ssize(searches);
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer lists,
                           session.boxes.Reserve(session.device(), count, ListBytes(rows_)));
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer requests, lists.Slice(0, sizeof(BoxList)));
  SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer replies,
                           lists.Slice(0, ListBytes(std::min(rows_, kUsualCandidates))));
  for (int64_t i = 0; i < count; ++i) {
    searches[i]->request = {.min_score = searches[i]->min_score};
    SPOTTER_RETURN_IF_ERROR(requests.Frame(i).QueueWrite(&searches[i]->request));
  }
  SPOTTER_RETURN_IF_ERROR(Queue(program, frames, lists));
  for (int64_t i = 0; i < count; ++i) {
    searches[i]->reply.resize(replies.size() / sizeof(uint32_t));
    // A read that waits reports a kernel's failure, which clFinish need not.
    SPOTTER_RETURN_IF_ERROR(replies.Frame(i).Read(searches[i]->reply.data()));
    SPOTTER_RETURN_IF_ERROR(Collect(lists.Frame(i), *searches[i]));
  }
  return absl::OkStatus();
}

absl::Status DeviceHead::Collect(const opencl::Buffer& list, Search& search) const {
  const auto garbled = [] { return absl::InternalError("its list of boxes is garbled"); };
  const auto header = At<BoxList>(search.reply.data());
  if (header.count > rows_ || header.min_score != search.min_score) return garbled();
  search.overflowed = header.overflowed != 0;
  if (header.count > kUsualCandidates) {
    SPOTTER_ASSIGN_OR_RETURN(const opencl::Buffer all, list.Slice(0, ListBytes(header.count)));
    search.reply.resize(all.size() / sizeof(uint32_t));
    SPOTTER_RETURN_IF_ERROR(all.Read(search.reply.data()));
  }

  // In the CPU's order, so that ties in NMS fall alike from run to run.
  std::vector<const uint32_t*> entries(header.count);
  for (size_t i = 0; i < entries.size(); ++i)
    entries[i] = &search.reply[ListBytes(i) / sizeof(uint32_t)];
  std::ranges::sort(entries, {}, [](const uint32_t* words) {
    const auto entry = At<BoxList::Entry>(words);
    return std::pair(entry.branch, entry.row);
  });
  for (const uint32_t* words : entries) {
    const auto [branch, row, class_id, score, box] = At<BoxList::Entry>(words);
    if (branch >= finders_.size() || class_id >= head_->classes) return garbled();
    Detection& found = search.candidates.emplace_back(
        Detection{std::bit_cast<Box>(box), score, static_cast<int>(class_id)});
    const bool has_scores = head_->branches[branch].locate.rule.landmark_columns == 3;
    for (int64_t i = 0; i < head_->landmarks; ++i) {
      const auto [x, y, visible] =
          At<std::array<float, 3>>(&words[BoxList::EntryBytes(i) / sizeof(uint32_t)]);
      found.landmarks.push_back({x, y, has_scores ? std::optional(visible) : std::nullopt});
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter
